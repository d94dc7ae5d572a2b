"""The built-in formats, in the order in which they are tried."""

from memkiln.readers.formats import (
    adk,
    agents_sqlite,
    chat,
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    labelled_text,
    langchain,
    native,
    otel,
    sharegpt,
    table,
)

FORMATS = (
    agents_sqlite.FORMAT,
    table.FORMAT,
    labelled_text.FORMAT,
    otel.FORMAT,
    chatgpt.FORMAT,
    claude_ai.FORMAT,
    codex.FORMAT,
    claude_code.FORMAT,
    adk.FORMAT,
    langchain.FORMAT,
    sharegpt.FORMAT,
    native.FORMAT,
    chat.FORMAT,
)

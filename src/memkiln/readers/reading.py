"""Reads one input."""

import json
import sys
from collections.abc import Iterator

from memkiln.readers.results import Found, Input, Problem, derived_ids
from memkiln.schemas.transcript import Session
from memkiln.settings import Settings


def read(input: Input, settings: Settings) -> Iterator[Found | Problem]:
    text = input.path.read_text("utf-8-sig") if input.path else sys.stdin.read()
    try:
        whole = json.loads(text)
        records = whole if isinstance(whole, list) and whole and "messages" in whole[0] else [whole]
    except ValueError:
        records = [line for line in text.split("\n") if line.strip()]
    for line, record in enumerate(records, 1):
        try:
            value = json.loads(record) if isinstance(record, str) else record
            session = Session.model_validate({"messages": value} if isinstance(value, list) else value)
        except ValueError:
            yield Problem(input.name, line, "This is not a session. Correct it, or remove it.")
        else:
            yield Found(session, session.session_id or next(derived_ids(session)), "native")

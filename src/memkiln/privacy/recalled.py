"""The block that agents put in their prompts. It comes back in transcripts, and must never count as evidence."""

import re
from collections.abc import Iterator

_TAG = "recalled-memories"
OPEN = f"<{_TAG}>"
CLOSE = f"</{_TAG}>"

# As written, or escaped for JSON or HTML once or twice.
_DELIMITER = re.compile(
    rf"(?:<|\\{{1,4}}u003c|&lt;)(?P<closes>\\{{0,4}}/)?{_TAG}(?:>|\\{{1,4}}u003e|&gt;)", re.IGNORECASE
)
_LOOKALIKE = re.compile(r"(recalled)[\W_]{0,3}(memories)", re.IGNORECASE)
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u00ad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)
_LINE_BREAK = re.compile(r"\r?\n|(?:\\{1,4}r)?\\{1,4}n")


def visible(text: str) -> str:
    """Without the control and formatting characters that a person would not see."""
    return _INVISIBLE.sub("", text)


def neutralise(text: str) -> str:
    """One line that cannot close the block or open another."""
    return _LOOKALIKE.sub(r"\1 \2", " ".join(visible(text).split()))


def strip(text: str) -> str:
    """The text without its recalled blocks. A mere mention of a delimiter stays."""
    if _TAG not in text.lower():
        return text
    kept, position = [], 0
    for start, end in _blocks(text):
        kept.append(text[position:start])
        position = end
    if not kept:
        return text
    return "\n".join(filter(None, (part.strip() for part in [*kept, text[position:]])))


def _blocks(text: str) -> Iterator[tuple[int, int]]:
    """Memory text holds no delimiter, so a block ends at the next one, or was cut short."""
    delimiters = list(_DELIMITER.finditer(text))
    for opening, following in zip(delimiters, [*delimiters[1:], None], strict=False):
        if opening["closes"]:
            continue
        if following and following["closes"]:
            yield opening.start(), following.end()
        elif (
            end := _end_of_unclosed(text, opening.end(), following.start() if following else len(text))
        ) > opening.end():
            yield opening.start(), end


def _end_of_unclosed(text: str, start: int, limit: int) -> int:
    """A block that was cut short ends after its last item. Headings and a note may stand between its items."""
    breaks = list(_LINE_BREAK.finditer(text, start, limit))
    if not breaks or text[start : breaks[0].start()].strip():
        return start
    end = start
    for number, (before, after) in enumerate(zip(breaks, [*breaks[1:], None], strict=True)):
        line_end = after.start() if after else limit
        line = text[before.end() : line_end].strip()
        if line.startswith("-"):
            end = line_end
        elif number > 0 and not line.startswith("#") and not line.endswith(":"):
            break
    return end

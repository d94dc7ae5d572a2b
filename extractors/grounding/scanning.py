"""Stretches of a text, and patterns that find them cheaply."""

import re
from collections.abc import Iterable

from memkiln.cues import Cues

Stretch = tuple[int, int]


def without(text: str, stretches: Iterable[Stretch]) -> str:
    """The text with those stretches blanked, so that places in it stay the same."""
    for start, end in stretches:
        text = f"{text[:start]}{' ' * (end - start)}{text[end:]}"
    return text


class Cued:
    """A pattern, in any letter case, that is tried only on a text that holds one of its cues."""

    def __init__(self, pattern: str, cues: str) -> None:
        self.pattern, self.cues = re.compile(pattern, re.I), Cues(cues)

    def matches(self, text: str) -> list[re.Match[str]]:
        return list(self.pattern.finditer(text)) if self.cues.occur_in(text) else []

    def stretches(self, text: str) -> list[Stretch]:
        return [match.span() for match in self.pattern.finditer(text)] if self.cues.occur_in(text) else []

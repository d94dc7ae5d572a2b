"""Stretches of a text, and patterns that find them cheaply."""

import re
from collections.abc import Iterable

Stretch = tuple[int, int]


def without(text: str, stretches: Iterable[Stretch]) -> str:
    """The text with those stretches blanked, so that places in it stay the same."""
    for start, end in stretches:
        text = f"{text[:start]}{' ' * (end - start)}{text[end:]}"
    return text


class Cued:
    """A pattern, in any letter case, that is tried only on a text that holds one of its lower-case cues."""

    def __init__(self, pattern: str, cues: str) -> None:
        self._pattern = re.compile(pattern, re.I)
        self._cues = cues.split("|")
        self._ascii_cues = list(filter(str.isascii, self._cues))

    def matches(self, text: str) -> list[re.Match[str]]:
        is_cued = any(map(text.lower().__contains__, self._ascii_cues if text.isascii() else self._cues))
        return list(self._pattern.finditer(text)) if is_cued else []

    def stretches(self, text: str) -> list[Stretch]:
        return [match.span() for match in self.matches(text)]

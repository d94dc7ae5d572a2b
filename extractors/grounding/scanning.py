"""Scanning text cheaply, since that is where grounding's time goes."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain

Stretch = tuple[int, int]
_LONGEST_WORD = 24


def without(text: str, stretches: Iterable[Stretch]) -> str:
    """The text with those stretches blanked, so that places in it stay the same."""
    for start, end in stretches:
        text = f"{text[:start]}{' ' * (end - start)}{text[end:]}"
    return text


def by_word(read: Callable[[str], Iterable[str]]) -> Callable[[str], frozenset[str]]:
    """For a reading that never looks across a space: each distinct word is read once, and remembered."""
    read_word = lru_cache(maxsize=32768)(lambda word: tuple(read(word)))

    def read_text(text: str) -> frozenset[str]:
        spaced = text.split()
        if len(text) > _LONGEST_WORD * len(spaced):
            return frozenset(read(text))
        return frozenset(chain.from_iterable(map(read_word, spaced)))

    return read_text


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

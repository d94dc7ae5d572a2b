"""Which words a text supports: its own, their inflections and a few everyday paraphrases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from memkiln.extractors.grounding.lexicon import FAMILIES, FRAMES
from memkiln.extractors.grounding.scanning import Stretch, without
from memkiln.text import stem, stems

MASK = re.compile(r"\[REDACTED[^\]\n]{0,60}\]")
_SHORTEST_PREFIX = 4
# The capital comes before the test for a word's start, which lets the search skip ahead.
_LONG_WORD = re.compile(r"[A-ZÄÖÜ](?<!\w.)[a-zäöüß]{11,40}\b")
# Japanese grammar is written in hiragana, and the stock word for "user" claims nothing.
_GRAMMAR = re.compile(r"ユーザー?|[\u3040-\u309fー]")


def _kindred() -> dict[str, set[str]]:
    kindred: dict[str, set[str]] = defaultdict(set)
    for family in FAMILIES:
        general, _, particular = map(stems, " ".join(family).partition(":"))
        for member in general | particular:
            kindred[member] |= general | particular if member in general else general
    return dict(kindred)


_KINDRED = _kindred()


@lru_cache(maxsize=256)
def words(text: str) -> frozenset[str]:
    return stems(text if text.isascii() else _GRAMMAR.sub(" ", text)) or stems(text)


def key_words(text: str) -> frozenset[str]:
    """The words that make a claim. A statement of frame words alone ("Has moved.") rests on those."""
    return words(text) - FRAMES or words(text)


class Vocabulary:
    def __init__(self, *texts: str) -> None:
        self._stems = frozenset[str]().union(*map(_forms, texts)) if len(texts) != 1 else _forms(texts[0])
        # A stem on each line, so that one search finds those that begin in some way.
        self._lines = "\n" + "\n".join(self._stems)

    def __contains__(self, word: str) -> bool:
        return self._says(word) or not self._stems.isdisjoint(_KINDRED.get(word, ()))

    def said(self, wanted: Iterable[str]) -> frozenset[str]:
        """Those that it has itself, perhaps with another ending."""
        return frozenset(filter(self._says, wanted))

    def among(self, wanted: Iterable[str]) -> frozenset[str]:
        """Those that it has, or has a paraphrase of."""
        return frozenset(filter(self.__contains__, wanted))

    def _says(self, word: str) -> bool:
        if word in self._stems:
            return True
        if len(word) < _SHORTEST_PREFIX or not word.isalpha():
            return False
        if len(word) > _SHORTEST_PREFIX:
            return f"\n{word[:-1]}" in self._lines
        has_other_vowel = word[-1] in "aeo" and any(word[:-1] + vowel in self._stems for vowel in "aeo")
        return has_other_vowel or f"\n{word}" in self._lines


vocabulary = lru_cache(maxsize=128)(Vocabulary)


def rests_on(keys: frozenset[str], text: str, stretches: Sequence[Stretch]) -> bool:
    """The text has some of these words in those stretches, and none outside them."""
    if not stretches:
        return False
    inside = any(Vocabulary(text[start:end]).said(keys) for start, end in stretches)
    return inside and not Vocabulary(without(text, stretches)).among(keys)


def _forms(text: str) -> frozenset[str]:
    """Its stems. A long word may be a compound, and gives those of its tails too: "Erdnussallergie"."""
    tails = [word[start:] for word in _LONG_WORD.findall(text) for start in range(4, len(word) - 5)]
    return stems(text).union(filter(None, map(stem, tails))) if tails else stems(text)

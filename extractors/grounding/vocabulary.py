"""Which words a text supports: its own, their inflections and a few everyday paraphrases."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from memkiln.extractors.grounding.lexicon import FAMILIES, FRAMES
from memkiln.extractors.grounding.scanning import Stretch, without
from memkiln.text import by_word, stem, stems

MASK = re.compile(r"\[REDACTED[^\]\n]{0,60}\]")
_SHORTEST_PREFIX = 4
_LONG_WORD = re.compile(r"\b[A-ZÄÖÜ][a-zäöüß]{11,40}\b")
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
    def __init__(self, text: str) -> None:
        self._forms = _forms(text)

    def __contains__(self, word: str) -> bool:
        return not self._forms.isdisjoint(_paraphrases(word))

    def said(self, wanted: Iterable[str]) -> frozenset[str]:
        """Those that it has itself, perhaps with another ending."""
        return frozenset([word for word in wanted if not self._forms.isdisjoint(_inflections(word))])

    def among(self, wanted: Iterable[str]) -> frozenset[str]:
        """Those that it has, or has a paraphrase of."""
        return frozenset([word for word in wanted if not self._forms.isdisjoint(_paraphrases(word))])


vocabulary = lru_cache(maxsize=128)(Vocabulary)


def rests_on(keys: frozenset[str], text: str, stretches: Sequence[Stretch]) -> bool:
    """The text has some of these words in those stretches, and none outside them."""
    inside = any(Vocabulary(text[start:end]).said(keys) for start, end in stretches)
    return inside and not Vocabulary(without(text, stretches)).among(keys)


@by_word
def _forms(text: str) -> list[str]:
    """Each stem, and each of its beginnings with a hyphen. A long word may be a compound: "Erdnussallergie"."""
    tails = (word[start:] for word in _LONG_WORD.findall(text) for start in range(4, len(word) - 5))
    found = stems(text).union(filter(None, map(stem, tails)))
    return [*found, *(f"{word[:end]}-" for word in found for end in range(_SHORTEST_PREFIX, min(len(word), 7)))]


@lru_cache(maxsize=16384)
def _inflections(word: str) -> tuple[str, ...]:
    if len(word) < _SHORTEST_PREFIX or not word.isalpha():
        return (word,)
    if len(word) == _SHORTEST_PREFIX:
        return (word, f"{word}-", *(word[:-1] + vowel for vowel in "aeo" if word[-1] in "aeo"))
    return (word, word[:-1], f"{word[:-1]}-")


@lru_cache(maxsize=16384)
def _paraphrases(word: str) -> tuple[str, ...]:
    return (*_inflections(word), *_KINDRED.get(word, ()))

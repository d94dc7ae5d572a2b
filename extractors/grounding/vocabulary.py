"""Which words a text supports: its own, their inflections and a few everyday paraphrases."""

import re
from collections import defaultdict
from functools import lru_cache

from memkiln.extractors.grounding.lexicon import FAMILIES, FRAMES
from memkiln.text import stem, stems

MASK = re.compile(r"\[REDACTED[^\]\n]{0,60}\]")
_SHORTEST_PREFIX = 4
# Japanese grammar is written in hiragana, and the stock word for "user" claims nothing.
_GRAMMAR = re.compile(r"ユーザー?|[\u3040-\u309fー]")


def _kindred() -> dict[str, set[str]]:
    kindred = defaultdict(set)
    for family in FAMILIES:
        members = set(filter(None, map(stem, family)))
        for member in members:
            kindred[member] |= members
    return dict(kindred)


_KINDRED = _kindred()


def words(text: str) -> frozenset[str]:
    return stems(text if text.isascii() else _GRAMMAR.sub(" ", text)) or stems(text)


def key_words(text: str) -> frozenset[str]:
    """The words that make a claim. A statement of frame words alone ("Has moved.") rests on those."""
    return words(text) - FRAMES or words(text)


class Vocabulary:
    def __init__(self, said: frozenset[str]) -> None:
        self._stems = said
        self._prefixes = {word[:length] for word in said for length in range(_SHORTEST_PREFIX, len(word))}

    def __len__(self) -> int:
        return len(self._stems)

    def __contains__(self, word: str) -> bool:
        return self.says(word) or not self._stems.isdisjoint(_KINDRED.get(word, ()))

    def says(self, word: str) -> bool:
        """It has this very word, perhaps with another ending."""
        if word in self._stems:
            return True
        if len(word) < _SHORTEST_PREFIX or not word.isalpha():
            return False
        if len(word) == _SHORTEST_PREFIX:
            conjugations = (word[:-1] + vowel for vowel in "aeo" if word[-1] in "aeo")
            return word in self._prefixes or not self._stems.isdisjoint(conjugations)
        return any(form in self._stems or form in self._prefixes for form in (word, word[:-1]))

    def among(self, wanted: frozenset[str]) -> frozenset[str]:
        return frozenset(word for word in wanted if word in self)


@lru_cache(maxsize=512)
def vocabulary(text: str) -> Vocabulary:
    return Vocabulary(stems(text))

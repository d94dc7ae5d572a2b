"""Which pairs a model compares: each claim with its nearest predecessors.

The choice depends on the set of observations alone, so the order of their arrival cannot matter. It uses labels
and words, not vectors, so that it is exact, and so that undoing or erasing needs no embedder.
"""

import hashlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from memkiln.consolidation.claims import Claim
from memkiln.consolidation.relations import by_rule, may_join, may_retire
from memkiln.schemas.history import Checkpoint
from memkiln.schemas.topics import OTHER
from memkiln.text import stems

NEIGHBOURS = 4
# How many of the latest claims with a word, or with an attribute, are considered.
_LOOK_BACK = 12
# With no label in common, the share of the shorter claim's words that the two must share.
_MIN_OVERLAP = 0.5


class _Cell:
    """The claims about one subject and topic, in order."""

    def __init__(self) -> None:
        self.places: dict[Claim, int] = {}
        self._found: dict[Claim, list[Claim]] = {}

    @cached_property
    def claims(self) -> list[Claim]:
        return list(self.places)

    def nearest(self, claim: Claim) -> list[Claim]:
        if claim not in self._found:
            ranked = map(self.claims.__getitem__, self._ranked(claim, self.places[claim]))
            self._found[claim] = list(islice((old for old in ranked if _needs_verdict(claim, old)), NEIGHBOURS))
        return self._found[claim]

    def digest(self, count: int, salt: str) -> str:
        """Of the first claims. While it stays the same, so do their neighbours."""
        ids = "".join([claim.key + claim.first.id for claim in self.claims[:count]])
        return hashlib.blake2b((salt + ids).encode(), digest_size=8).hexdigest()

    def _ranked(self, claim: Claim, place: int) -> list[int]:
        all_words, by_word, by_attribute = self._index
        words, attribute, value, claims = all_words[place], claim.first.attribute, claim.value, self.claims
        sharing = Counter(chain.from_iterable(_latest(by_word[word], place) for word in words))
        near = set(_latest(by_attribute[attribute], place)) if attribute else set()
        if claim.first.topic == OTHER:
            size = len(words)
            near.update(i for i, count in sharing.items() if count >= _MIN_OVERLAP * min(size, len(all_words[i])))
        else:
            near.update(sharing, range(max(place - NEIGHBOURS, 0), place))

        def closeness(index: int) -> tuple[float, int]:
            other, other_words = claims[index], all_words[index]
            shared = len(words & other_words)
            score = shared and shared / (len(words) + len(other_words) - shared)
            if attribute:
                score += attribute == other.first.attribute
            return score + (value == other.value) if value else score, index

        return sorted(near, key=closeness, reverse=True)

    @cached_property
    def _index(self) -> tuple[list[frozenset[str]], dict[str, list[int]], dict[str | None, list[int]]]:
        all_words = [c.words - stems(c.subject) - stems(c.first.speaker or "") for c in self.claims]
        by_word: dict[str, list[int]] = defaultdict(list)
        by_attribute: dict[str | None, list[int]] = defaultdict(list)
        for place, (claim, words) in enumerate(zip(self.claims, all_words, strict=True)):
            by_attribute[claim.first.attribute].append(place)
            for word in words:
                by_word[word].append(place)
        return all_words, by_word, by_attribute


class Neighbours:
    """Finds a claim's neighbours only when asked, since a run asks about few of a large user's claims."""

    def __init__(self, claims: Iterable[Claim], salt: str) -> None:
        """`claims` is in order. `salt` changes with whatever else decides which pairs need a verdict."""
        self._salt = salt
        self._cells: dict[tuple[str, str, str | None], _Cell] = defaultdict(_Cell)
        for claim in claims:
            places = self._cells[_cell_of(claim)].places
            places[claim] = len(places)

    def are_paired(self, a: Claim, b: Claim) -> bool:
        if _cell_of(a) != _cell_of(b):
            return False
        cell = self._cells[_cell_of(a)]
        earlier, later = sorted((a, b), key=cell.places.__getitem__)
        return earlier in cell.nearest(later)

    def pairs(self, compared: Checkpoint) -> Iterator[tuple[Claim, Claim]]:
        """Each claim with its predecessors. It skips the claims that `compared` still vouches for."""
        for cell in self._cells.values():
            size, digest = compared.get(cell.claims[0].key, (0, ""))
            skipped = size if size and cell.digest(size, self._salt) == digest else 0
            yield from ((claim, old) for claim in cell.claims[skipped:] for old in cell.nearest(claim))

    def checkpoint(self) -> Checkpoint:
        """To keep once every pair is judged."""
        sizes = ((cell, len(cell.claims)) for cell in self._cells.values())
        return {cell.claims[0].key: (size, cell.digest(size, self._salt)) for cell, size in sizes}


def _cell_of(claim: Claim) -> tuple[str, str, str | None]:
    subject, topic, _, namespace = claim.slot
    return subject, topic, namespace


def _latest(places: list[int], before: int) -> list[int]:
    end = bisect_left(places, before)
    return places[max(end - _LOOK_BACK, 0) : end]


def _needs_verdict(new: Claim, old: Claim) -> bool:
    return by_rule(new, old) is None and (may_join(new, old) or may_retire(new, old) or may_retire(old, new))

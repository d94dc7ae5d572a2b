"""Which pairs a model compares: each claim with its nearest predecessors.

The choice depends on the set of observations alone, so the order of their arrival cannot matter. It uses labels
and words, not vectors, so that it is exact, and so that undoing or erasing needs no embedder.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from heapq import nlargest
from itertools import chain

from memkiln.consolidation.claims import Claim
from memkiln.consolidation.relations import by_rule, may_join, may_retire
from memkiln.schemas.topics import OTHER
from memkiln.text import stems

NEIGHBOURS = 4
# How many of the latest claims with a word, or with an attribute, are considered.
_LOOK_BACK = 12
# With no label in common, the share of the shorter claim's words that the two must share.
_MIN_OVERLAP = 0.5


class _Predecessors:
    """The claims so far about one subject and topic."""

    def __init__(self) -> None:
        self.claims: list[Claim] = []
        self.words: list[frozenset[str]] = []
        self.by_word: dict[str, list[int]] = defaultdict(list)
        self.by_attribute: dict[str | None, list[int]] = defaultdict(list)

    def add(self, claim: Claim, words: frozenset[str]) -> None:
        index = len(self.claims)
        self.claims.append(claim)
        self.words.append(words)
        self.by_attribute[claim.first.attribute].append(index)
        for word in words:
            self.by_word[word].append(index)

    def nearest(self, claim: Claim, words: frozenset[str]) -> list[Claim]:
        sharing = Counter(chain.from_iterable(self.by_word[word][-_LOOK_BACK:] for word in words))
        labelled = set(self.by_attribute[claim.first.attribute][-_LOOK_BACK:]) if claim.first.attribute else set()
        if claim.first.topic == OTHER:
            near = labelled.union(
                index
                for index, count in sharing.items()
                if count >= _MIN_OVERLAP * min(len(words), len(self.words[index]))
            )
        else:
            near = labelled.union(sharing, range(max(len(self.claims) - NEIGHBOURS, 0), len(self.claims)))

        def closeness(index: int) -> tuple[float, int]:
            other = self.claims[index]
            overlap = len(words & self.words[index]) / (len(words | self.words[index]) or 1)
            same_attribute = claim.first.attribute is not None and claim.first.attribute == other.first.attribute
            return overlap + same_attribute + bool(claim.value and claim.value == other.value), index

        open_pairs = (index for index in near if _needs_verdict(claim, self.claims[index]))
        return [self.claims[index] for index in nlargest(NEIGHBOURS, open_pairs, key=closeness)]


def neighbour_pairs(claims: Iterable[Claim], only: Container[str] | None = None) -> Iterator[tuple[Claim, Claim]]:
    """Pairs of a claim and a predecessor. `claims` is in order; `only` limits the later claim to these keys."""
    groups: dict[tuple[str, str, str | None], _Predecessors] = defaultdict(_Predecessors)
    for claim in claims:
        group = groups[claim.subject, claim.first.topic, claim.first.namespace]
        words = claim.words - stems(claim.subject) - stems(claim.first.speaker or "")
        if only is None or claim.key in only:
            yield from ((claim, other) for other in group.nearest(claim, words))
        group.add(claim, words)


def _needs_verdict(new: Claim, old: Claim) -> bool:
    return by_rule(new, old) is None and (may_join(new, old) or may_retire(new, old) or may_retire(old, new))

"""Owners' prepared histories, kept from stage to stage while their observations and decisions stay the same."""

from collections.abc import Callable, Collection
from functools import partial

from memkiln.consolidation.case import Case
from memkiln.consolidation.policy import Policy
from memkiln.ledger import Db, histories
from memkiln.schemas.history import History

# Past this many observations in all, a case is prepared again when it is next needed.
_MOST_OBSERVATIONS = 50_000


class Cases:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._kept: dict[str, tuple[int | None, Case]] = {}
        self._size = 0

    def load(self, db: Db, owners: Collection[str], *, with_sessions: bool) -> dict[str, Callable[[], Case]]:
        """Reads now, and leaves the preparing to the caller, so that the transaction stays short."""
        stamps = histories.stamps(db, owners)
        for owner in owners:
            if owner in self._kept and self._kept[owner][0] != stamps.get(owner):
                self._size -= len(self._kept.pop(owner)[1].history.observations)
        known = {owner: self._kept[owner][1].history for owner in owners if owner in self._kept}
        loaded = histories.load(db, owners, known=known, with_sessions=with_sessions)
        return {each.user_id: partial(self._prepare, each, stamps.get(each.user_id)) for each in loaded}

    def clear(self) -> None:
        self._kept.clear()
        self._size = 0

    def _prepare(self, history: History, stamp: int | None) -> Case:
        if history.user_id in self._kept:
            return self._kept[history.user_id][1].with_answers(history)
        case = Case(history, self._policy)
        if self._size + len(history.observations) <= _MOST_OBSERVATIONS:
            self._kept[history.user_id] = stamp, case
            self._size += len(history.observations)
        return case

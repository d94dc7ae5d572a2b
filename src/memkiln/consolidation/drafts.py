"""From an interval of the timeline to a memory. That is most of a fold's cost, so it is done only on demand."""

from collections.abc import Sequence
from hashlib import blake2b

from memkiln.consolidation.case import Case
from memkiln.consolidation.claims import said_order
from memkiln.consolidation.timeline import Statement, Thread
from memkiln.schemas.basics import Origin, digest
from memkiln.schemas.memory import Memory, Source
from memkiln.schemas.observation import Observation
from memkiln.schemas.revision import Version
from memkiln.text import stems

TRUST: dict[Origin, float] = {"operator": 1.0, "user": 0.8, "assistant": 0.5}


class Draft:
    __slots__ = ("_case", "_interval", "_leading", "kind", "memory_id", "merged", "number")

    def __init__(self, case: Case, thread: Thread, number: int) -> None:
        self._case, self._interval = case, thread.intervals[number]
        self._leading = [_best_worded(statement) for statement in self._interval.statements]
        self.memory_id, self.number, self.kind = thread.id, number, self._interval.statements[0].observations[0].kind
        # The statements that a model may word as one. Whether a past interval ever got a wording would depend on the
        # order of arrival, so it gets none.
        is_merge = len(self._leading) > 1 and self._interval.end is None
        self.merged = tuple(o.content for o in self._leading) if is_merge else ()

    def fingerprint(self) -> str:
        """Of all that `version` reads. A quote's place stands for how it was cut back."""
        case, interval = self._case, self._interval
        runs = case.in_force.latest_runs
        inputs = (
            case.policy.key,
            self.memory_id,
            self.number,
            interval.start.timestamp(),
            interval.end and interval.end.timestamp(),
            [
                [(o.id, runs[o.id], o.start, len(o.quote), o.entities, len(o.data)) for o in s.observations]
                for s in interval.statements
            ],
            list(map(tuple, interval.events)),
            case.subjects.shown(self._leading[0]),
            self._wording(),
        )
        return blake2b(ascii(inputs).encode(), digest_size=10).hexdigest()

    def version(self) -> Version:
        case, interval, (head, *details) = self._case, self._interval, self._leading
        observations = sorted((o for s in interval.statements for o in s.observations), key=said_order)
        first = interval.statements[0].observations[0]
        dated = next((o for o in (first, *observations) if o.occurred_at), head)
        lifetime = case.policy.lifetime(first.kind, first.topic)
        sources = (
            Source(session_id=o.session_id, turn=o.turn, quote=o.quote, said_at=o.said_at, origin=o.origin)
            for o in observations
        )
        memory = Memory(
            id=self.memory_id,
            user_id=head.user_id,
            namespace=head.namespace,
            kind=first.kind,
            topic=first.topic,
            subject=case.subjects.shown(head),
            content=(self._wording() or _joined(self._leading)) if details else head.content,
            tense=head.tense,
            data=head.data | ({"details": [o.data for o in details]} if details else {}),
            entities=list(dict.fromkeys(entity for o in observations for entity in o.entities)),
            confidence=_confidence(observations),
            occurred_at=dated.occurred_at,
            occurred_precision=dated.occurred_precision,
            valid_from=interval.start,
            valid_to=interval.end,
            expires_at=observations[-1].said_at + lifetime if lifetime else None,
            sources=list(dict.fromkeys(sources) if observations[1:] else sources),
        )
        ids = tuple(o.id for o in observations)
        return Version(memory=memory, number=self.number, observation_ids=ids, events=tuple(interval.events))

    def _wording(self) -> str | None:
        return self._case.history.wordings.get(wording_key(self.merged)) if self.merged else None


def wording_key(statements: Sequence[str]) -> str:
    return digest(*statements)


def _best_worded(statement: Statement) -> Observation:
    """The most trusted observation, and of those the one that says most."""
    if len(statement.observations) == 1:
        return statement.observations[0]
    return max(statement.observations, key=lambda o: (TRUST[o.origin], len(stems(o.content))))


def _joined(observations: list[Observation]) -> str:
    return " ".join(o.content if o.content[-1:] in ".!?。！？" else f"{o.content}." for o in observations)


def _confidence(observations: list[Observation]) -> float:
    """Each further session that says it, at the highest trust, halves the doubt."""
    trust = max(TRUST[o.origin] for o in observations)
    sessions = {o.session_id for o in observations if TRUST[o.origin] == trust}
    return round(1 - (1 - trust) / float(2 ** min(len(sessions) - 1, 10)), 3)

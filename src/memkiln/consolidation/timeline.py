"""The sweep: observations, in order, start, repeat, extend and retire statements."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from memkiln.consolidation.case import Case
from memkiln.consolidation.claims import Claim, position
from memkiln.consolidation.relations import Bearing, bearing, entities
from memkiln.schemas.observation import Observation
from memkiln.schemas.revision import Action, Event
from memkiln.text import whole_stems

# Past this many statements a detail starts a memory of its own, so that none grows without end.
MAX_STATEMENTS = 4
# How many of the latest statements under one index key are considered.
_LOOK_BACK = 32
_PRECEDENCE = {"retires": 0, "apart": 1, "same": 2, "extends": 3}


@dataclass(eq=False, slots=True)
class Statement:
    """Observations that say the same thing. It is retired as a whole, apart from the rest of its memory."""

    number: int
    thread: "Thread"
    claims: dict[Claim, None] = field(default_factory=dict)
    observations: list[Observation] = field(default_factory=list)
    # The user or an operator said it, not just the assistant.
    trusted: bool = False


@dataclass(slots=True)
class Interval:
    statements: tuple[Statement, ...]
    start: datetime
    events: list[Event]
    end: datetime | None = None


@dataclass(eq=False, slots=True)
class Thread:
    """One memory through time."""

    id: str
    last_said: datetime
    intervals: list[Interval] = field(default_factory=list)

    @property
    def statements(self) -> tuple[Statement, ...]:
        return self.intervals[-1].statements if self.intervals and self.intervals[-1].end is None else ()

    def change(self, statements: tuple[Statement, ...], since: datetime, event: Event) -> None:
        if not self.statements:
            self.intervals.append(Interval(statements, since, [event]))
            return
        last = self.intervals[-1]
        if since <= last.start and set(last.statements) <= set(statements):
            last.statements = statements
            last.events.append(event)
            return
        last.end = max(since, last.start)
        if statements:
            self.intervals.append(Interval(statements, last.end, [event]))
        else:
            last.events.append(event)


class Timeline:
    def __init__(self, case: Case) -> None:
        self.threads: list[Thread] = []
        # For each retired observation, the one that retired it.
        self.retired_by: dict[str, Observation] = {}
        self.outranked: set[str] = set()
        self._case = case
        self._live: dict[object, dict[Statement, None]] = defaultdict(dict)
        self._corrections: dict[Claim, set[Claim]] = defaultdict(set)
        for act, claims in case.aimed_at.items():
            for claim in claims:
                self._corrections[act].add(claim)
                self._corrections[claim].add(act)
        self._vacated: dict[object, datetime] = {}
        self._with_tasks = {claim.subject for claim in case.claims if claim.mode == "task"}
        self._count = 0

    def take(self, observation: Observation, claim: Claim, *, shown: bool) -> None:
        """An observation that is not shown still retires what it replaced, so forgetting revives nothing."""
        keys = [claim, *_index_keys(claim)]
        bearings = self._bearings(observation, claim, keys[1:])
        beaten = {statement: found for statement, found in bearings.items() if found.effect == "retires"}
        trusted = observation.origin != "assistant"
        if not trusted and any(statement.trusted for statement in beaten):
            self.outranked.add(observation.id)
            return
        since = self._since(observation, claim, beaten)
        for statement, found in beaten.items():
            self._retire(statement, observation, claim, since, found.reason)
        if not shown or claim.mode == "done":
            return
        standing = {s: found for s, found in bearings.items() if s in s.thread.statements}
        repeated = next((s for s, found in standing.items() if found.effect == "same"), None)
        if repeated:
            self._add(repeated, observation, claim, keys)
            repeated.thread.intervals[-1].events.append(Event("repeated", observation.id, standing[repeated].reason))
            return
        thread, event = self._place(observation, beaten, standing)
        self._count += 1
        statement = Statement(self._count, thread)
        self._add(statement, observation, claim, keys)
        thread.change((*thread.statements, statement), since, event)

    def _bearings(self, observation: Observation, claim: Claim, keys: list[object]) -> dict[Statement, Bearing]:
        corrected = self._corrections.get(claim, frozenset[Claim]())
        keys = [*keys, *self._case.related.get(claim, ()), *corrected]
        if claim.mode in ("done", "past") and claim.subject in self._with_tasks:
            keys += (("task", claim.subject, word) for word in claim.words)
        near = {s for key in keys if key in self._live for s in islice(reversed(self._live[key]), _LOOK_BACK)}
        bearings = {}
        for statement in sorted(near, key=lambda statement: statement.number):
            if self._has_expired(statement.thread, position(observation)):
                continue
            if not corrected.isdisjoint(statement.claims):
                bearings[statement] = Bearing("retires", "an operator's correction")
            elif found := [b for old in statement.claims if (b := bearing(claim, old, self._case.verdict))]:
                bearings[statement] = min(found, key=lambda b: _PRECEDENCE[b.effect])
        return bearings

    def _since(self, observation: Observation, claim: Claim, beaten: dict[Statement, Bearing]) -> datetime:
        """When it became true: never before what it replaces was last true."""
        dated = claim.mode in ("state", "past") and observation.origin != "operator"
        times = [min(observation.occurred_at or observation.said_at, observation.said_at)]
        times = times if dated else [observation.said_at]
        times += [position(statement.observations[-1]) for statement in beaten]
        times += [statement.thread.intervals[-1].start for statement in beaten]
        if claim.single and claim.mode == "state" and claim.slot in self._vacated:
            times.append(self._vacated[claim.slot])
        return max(times)

    def _retire(self, statement: Statement, by: Observation, claim: Claim, since: datetime, reason: str) -> None:
        thread = statement.thread
        if statement not in thread.statements:
            return
        # "A nurse at Acme" goes with "works at Acme".
        values = [old.value for old in statement.claims if old.single and old.value and old.value != claim.value]
        going = [
            other
            for other in thread.statements
            if other is statement or any(value <= whole_stems(other.observations[0].content) for value in values)
        ]
        for gone in going:
            self.retired_by |= {observation.id: by for observation in gone.observations}
            for old in gone.claims:
                self._vacated[old.slot] = since
                for key in (old, *_index_keys(old)):
                    self._live[key].pop(gone, None)
        finished = statement.observations[0].kind == "working" and claim.mode != "task"
        action: Action = "completed" if finished else "replaced"
        thread.change(tuple(s for s in thread.statements if s not in going), since, Event(action, by.id, reason))

    def _place(
        self, observation: Observation, beaten: dict[Statement, Bearing], standing: dict[Statement, Bearing]
    ) -> tuple[Thread, Event]:
        """The memory that a new statement belongs in."""

        def has_room(thread: Thread) -> bool:
            others = thread.statements
            return 0 < len(others) < MAX_STATEMENTS and all(
                other.trusted == (observation.origin != "assistant")
                and (other not in standing or standing[other].effect != "apart")
                for other in others
            )

        replaced = [(s, found) for s, found in beaten.items() if s.observations[0].kind == observation.kind]
        for statement, found in replaced:
            if has_room(statement.thread):
                return statement.thread, Event("updated", observation.id, found.reason, statement.thread.id)
        for statement, found in standing.items():
            if found.effect == "extends" and has_room(statement.thread):
                return statement.thread, Event("merged", observation.id, found.reason)
        thread = Thread(observation.id, observation.said_at)
        self.threads.append(thread)
        for statement, found in beaten.items():
            return thread, Event("updated", observation.id, found.reason, statement.thread.id)
        return thread, Event("created", observation.id, "nothing known said this")

    def _add(self, statement: Statement, observation: Observation, claim: Claim, keys: list[object]) -> None:
        statement.observations.append(observation)
        statement.trusted |= observation.origin != "assistant"
        statement.thread.last_said = max(statement.thread.last_said, observation.said_at)
        statement.claims[claim] = None
        for key in keys:
            self._live[key][statement] = None

    def _has_expired(self, thread: Thread, now: datetime) -> bool:
        first = thread.statements[0].observations[0]
        lifetime = self._case.policy.lifetime(first.kind, first.topic)
        return lifetime is not None and thread.last_said + lifetime <= now


def _index_keys(claim: Claim) -> Iterator[object]:
    """Two claims that code alone could link share one of these."""
    subject, topic = claim.slot[:2]
    yield subject, claim.text
    if claim.single and claim.mode == "state" and not claim.denied:
        yield claim.slot
    if claim.value:
        yield subject, topic, claim.slot[3], claim.value
    if claim.mode == "task":
        yield from (("task", subject, word) for word in claim.words)
    if claim.mode == "state" and claim.first.entities:
        yield from ((subject, topic, "entity", entity) for entity in entities(claim))

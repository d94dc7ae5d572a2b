"""Memories as a pure function of one owner's observations, links and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memkiln.consolidation.case import Case
from memkiln.consolidation.claims import said_order
from memkiln.consolidation.forgetting import apply_marks
from memkiln.consolidation.timeline import Interval, Statement, Thread, Timeline
from memkiln.schemas.basics import Origin, digest
from memkiln.schemas.history import Decision
from memkiln.schemas.memory import Memory, Source
from memkiln.schemas.observation import Observation
from memkiln.schemas.revision import Version
from memkiln.text import stems

TRUST: dict[Origin, float] = {"operator": 1.0, "user": 0.8, "assistant": 0.5}

FORGOTTEN = "a request to forget covers it"
PRUNED = "it was pruned"
HELD = "it would retire an unusual share of memories"
REJECTED = "an operator rejected it"


@dataclass
class Folded:
    versions: list[Version] = field(default_factory=list)
    # Observations that are in no memory, each with the reason.
    left_out: dict[str, str] = field(default_factory=dict)
    # Those of them that wait for an operator.
    awaiting_review: set[str] = field(default_factory=set)
    retired_by: dict[str, Observation] = field(default_factory=dict)
    # All marks in force, and those of them that the ledger does not have yet.
    marks: list[Decision] = field(default_factory=list)
    new_marks: list[Decision] = field(default_factory=list)
    # Observations that a mark retracts or cuts back.
    marked: set[str] = field(default_factory=set)
    # The statements of each current memory that has several, by the key of their wording.
    merges: dict[str, tuple[str, ...]] = field(default_factory=dict)


def fold(case: Case, holds: Sequence[Decision] = ()) -> Folded:
    """`holds` are tried as if they were recorded."""
    folded = Folded(left_out={key: reason for key, (_, reason) in case.in_force.void.items()})
    recorded = dict.fromkeys(d for d in case.in_force.decisions if d.action in ("mark", "mention"))
    folded.new_marks = [mark for mark in dict.fromkeys(case.marks()) if mark not in recorded]
    folded.marks = [*recorded, *folded.new_marks]
    forgotten = apply_marks(case.in_force.observations, folded.marks)
    folded.marked = forgotten.observation_ids | forgotten.trimmed.keys()

    accepted, rejected, pruned = (case.in_force.targets(action) for action in ("accept", "reject", "prune"))
    held = case.in_force.targets("hold") | {hold.target for hold in holds}
    timeline = Timeline(case)
    for observation, claim in case.ordered:
        key = observation.id
        if claim.mode == "forget":
            folded.left_out[key] = "it is a request to forget"
            continue
        hidden = FORGOTTEN if key in forgotten.observation_ids else PRUNED if key in pruned else None
        waiting = None if key in accepted else observation.quarantine or (HELD if key in held else None)
        barred = REJECTED if key in rejected else waiting
        if observation.topic in case.policy.excluded_topics:
            barred = "its topic is excluded"
        if reason := hidden or barred or ("it reports a task as done" if claim.mode == "done" else None):
            folded.left_out[key] = reason
        if waiting and reason == waiting:
            folded.awaiting_review.add(key)
        if not barred:
            timeline.take(forgotten.trimmed.get(key, observation), claim, shown=not hidden)

    folded.left_out |= dict.fromkeys(timeline.outranked, "the user's own words outrank it")
    folded.retired_by = timeline.retired_by
    for thread in timeline.threads:
        folded.versions += (_version(case, thread, number, folded) for number in range(len(thread.intervals)))
    return folded


def wording_key(statements: Sequence[str]) -> str:
    return digest(*statements)


def _version(case: Case, thread: Thread, number: int, folded: Folded) -> Version:
    interval = thread.intervals[number]
    leading = [_best_worded(statement) for statement in interval.statements]
    observations = sorted((o for s in interval.statements for o in s.observations), key=said_order)
    head, first = leading[0], interval.statements[0].observations[0]
    dated = next((o for o in (first, *observations) if o.occurred_at), head)
    lifetime = case.policy.lifetime(first.kind, first.topic)
    sources = (
        Source(session_id=o.session_id, turn=o.turn, quote=o.quote, said_at=o.said_at, origin=o.origin)
        for o in observations
    )
    memory = Memory(
        id=thread.id,
        user_id=head.user_id,
        namespace=head.namespace,
        kind=first.kind,
        topic=first.topic,
        subject=case.subjects.shown(head),
        content=_content(case, interval, leading, folded),
        tense=head.tense,
        data=head.data | ({"details": [o.data for o in leading[1:]]} if leading[1:] else {}),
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
    return Version(memory=memory, number=number, observation_ids=ids, events=tuple(interval.events))


def _best_worded(statement: Statement) -> Observation:
    """The most trusted observation, and of those the one that says most."""
    if len(statement.observations) == 1:
        return statement.observations[0]
    return max(statement.observations, key=lambda o: (TRUST[o.origin], len(stems(o.content))))


def _content(case: Case, interval: Interval, leading: list[Observation], folded: Folded) -> str:
    if len(leading) == 1:
        return leading[0].content
    statements = tuple(o.content for o in leading)
    joined = " ".join(text if text[-1:] in ".!?。！？" else f"{text}." for text in statements)
    # Whether a past interval ever got a wording would depend on the order of arrival.
    if interval.end is not None:
        return joined
    folded.merges[key := wording_key(statements)] = statements
    return case.history.wordings.get(key) or joined


def _confidence(observations: list[Observation]) -> float:
    """Each further session that says it, at the highest trust, halves the doubt."""
    trust = max(TRUST[o.origin] for o in observations)
    sessions = {o.session_id for o in observations if TRUST[o.origin] == trust}
    return round(1 - (1 - trust) / float(2 ** min(len(sessions) - 1, 10)), 3)

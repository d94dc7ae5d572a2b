"""Memories as a pure function of one owner's observations, links and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memkiln.consolidation.case import Case
from memkiln.consolidation.drafts import Draft
from memkiln.consolidation.forgetting import apply_marks
from memkiln.consolidation.timeline import Timeline
from memkiln.schemas.history import Decision
from memkiln.schemas.observation import Observation

FORGOTTEN = "a request to forget covers it"
PRUNED = "it was pruned"
HELD = "it would retire an unusual share of memories"
REJECTED = "an operator rejected it"


@dataclass
class Folded:
    drafts: list[Draft] = field(default_factory=list)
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


def fold(case: Case, holds: Sequence[Decision] = ()) -> Folded:
    """`holds` are tried as if they were recorded."""
    folded = Folded(left_out={key: reason for key, (_, reason) in case.in_force.void.items()})
    recorded = dict.fromkeys(d for d in case.in_force.decisions if d.action in ("mark", "mention"))
    folded.new_marks = [mark for mark in dict.fromkeys(case.marks()) if mark not in recorded]
    folded.marks = [*recorded, *folded.new_marks]
    forgotten = apply_marks([*case.in_force.observations, *(o for o, _ in case.in_force.void.values())], folded.marks)
    forgotten.observation_ids |= case.targets("mark")
    folded.marked = forgotten.observation_ids | forgotten.trimmed.keys()

    accepted, rejected, pruned = (case.targets(action) for action in ("accept", "reject", "prune"))
    held = case.targets("hold") | {hold.target for hold in holds}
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
        folded.drafts += (Draft(case, thread, number) for number in range(len(thread.intervals)))
    return folded

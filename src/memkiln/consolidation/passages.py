"""Which source turns agents may not read, and which are out of date."""

from typing import Literal

from memkiln.consolidation.case import Case
from memkiln.consolidation.fold import Folded

Flag = Literal["withheld", "outdated"]


def turn_flags(case: Case, folded: Folded) -> dict[tuple[str, int], Flag]:
    flags: dict[tuple[str, int], Flag] = {}
    for observation, claim in case.ordered:
        if observation.session_id is None or observation.turn is None:
            continue
        place = observation.session_id, observation.turn
        if observation.id in folded.left_out and claim.mode != "done":
            flags[place] = "withheld"
        elif observation.id in folded.retired_by:
            flags.setdefault(place, "outdated")
    undone = (each.observation for each in case.history.observations if each.run_id in case.in_force.undone_runs)
    still_cited = {(o.session_id, o.turn) for o in case.in_force.observations} if case.in_force.undone_runs else set()
    hidden = {(mark.session_id, mark.turn) for mark in folded.marks}
    for session_id, turn in hidden | ({(o.session_id, o.turn) for o in undone} - still_cited):
        if session_id is not None and turn is not None:
            flags[session_id, turn] = "withheld"
    return flags

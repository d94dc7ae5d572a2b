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
    undone = (o for o, run_id, *_ in case.history.observations if run_id in case.in_force.undone_runs)
    still_cited = {(o.session_id, o.turn) for o in case.in_force.observations} if case.in_force.undone_runs else set()
    for item in (*folded.marks, *(o for o in undone if (o.session_id, o.turn) not in still_cited)):
        if item.session_id is not None and item.turn is not None:
            flags[item.session_id, item.turn] = "withheld"
    return flags

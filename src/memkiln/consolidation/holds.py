"""The guard against a run that would retire an unusual share of what is known."""

from collections.abc import Collection, Sequence

from memkiln.consolidation.case import Case
from memkiln.consolidation.fold import Folded, fold
from memkiln.schemas.history import Decision


def fold_guarded(
    case: Case, established: Collection[Sequence[str]], run_id: int, *, share: float, minimum: int
) -> tuple[Folded, list[Decision]]:
    """`established` has the observations of each memory that was current before the run."""
    folded = fold(case)
    exempt = case.in_force.targets("accept") | {key for ids in established for key in ids}

    def culprits() -> list[set[str]]:
        """For each established memory that is retired, what retired it."""
        found = ([folded.retired_by[key] for key in ids if key in folded.retired_by] for ids in established)
        holdable = (
            {o.id for o in retiring if o.origin != "operator" and o.id not in exempt and o.id not in folded.left_out}
            for retiring in found
        )
        return list(filter(None, holdable))

    holds: list[Decision] = []
    retired = culprits()
    if len(retired) < minimum or len(retired) <= share * len(established):
        return folded, holds
    # Holding one change can expose the next one behind it.
    while retired:
        for target in sorted(set().union(*retired)):
            holds.append(Decision(user_id=case.history.user_id, run_id=run_id, action="hold", target=target))
        folded = fold(case, holds)
        retired = culprits()
    return folded, holds

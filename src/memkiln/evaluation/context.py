"""Whether a model uses what its context block holds, by the block's length and the memory's place in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from memkiln.evaluation.needles import Cell, Probe
from memkiln.evaluation.report import Breakdown, Findings, Line, Measure, Miss, count, share

# A length is usable while its accuracy is this close to the best length's.
TOLERANCE = 0.1
_POOR = 0.5
# A miss shows the block's needles and decoys, with this many lines on each side.
_LINES_SHOWN = 1


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    probe: Probe
    answer: str

    @property
    def right(self) -> bool:
        return self.probe.is_answered_by(self.answer)


def score(outcomes: Sequence[Outcome], per_length: int) -> Findings:
    """`per_length` is how many questions the grid has for each length."""
    ordered = sorted(outcomes, key=lambda outcome: (outcome.cell.length, outcome.cell.depth))
    lengths = list(dict.fromkeys(outcome.cell.length for outcome in ordered))
    accuracy = {length: Measure.mean(o.right for o in ordered if o.cell.length == length) for length in lengths}
    finished = {length: measure for length, measure in accuracy.items() if measure.of == per_length}
    budget = recommend({length: measure.value or 0 for length, measure in finished.items()})
    marks = [(f"{o.cell.length:,}", f"{o.cell.depth:.0%}", o.probe.type, o.right) for o in ordered]
    return Findings(
        sample=f"{len(ordered)} questions on blocks of {', '.join(map(str, lengths)) or 'no'} tokens",
        figures={
            "accuracy": share("Accuracy", (outcome.right for outcome in ordered)),
            "budget_tokens": count("Recommended budget_tokens", budget, better=None),
        },
        breakdowns=[
            Breakdown.of("Accuracy by length", "tokens", ((size, "all", right) for size, _, _, right in marks)),
            Breakdown.of("Accuracy by position", "depth", ((depth, "all", right) for _, depth, _, right in marks)),
            Breakdown.of("Accuracy by question", "question", ((type_, "all", right) for _, _, type_, right in marks)),
            Breakdown.of("By length and position", "tokens", ((size, at, right) for size, at, _, right in marks)),
            Breakdown.of("By length and question", "tokens", ((size, type_, right) for size, _, type_, right in marks)),
        ],
        misses=[_miss(outcome) for outcome in ordered if not outcome.right],
        notes=[_advice(budget, finished)],
    )


def recommend(accuracy: dict[int, float]) -> int | None:
    """The last length before accuracy falls off from its best. None if the model answers nothing."""
    best = max(accuracy.values(), default=0)
    budget = None
    for length, value in sorted(accuracy.items()):
        if best and round(best - value, 4) <= TOLERANCE:
            budget = length
        elif budget:
            break
    return budget


def _advice(budget: int | None, accuracy: dict[int, Measure]) -> str:
    if budget is None:
        return "No budget can be recommended: no length is both finished and answered at all."
    there = accuracy[budget]
    advice = f"Use budget_tokens={budget}: accuracy there is {there.text}, within {TOLERANCE} of the best."
    if (there.value or 0) < _POOR:
        advice += " That is poor: this model misreads even its best length, so see which questions it fails."
    elif budget == max(accuracy):
        advice += " It is the longest length tried, so a longer block may work too."
    elif there.overlaps(accuracy[min(length for length in accuracy if length > budget)]):
        advice += " The fall after it is within noise: raise --trials to be sure of it."
    return f"{advice} Depth 0% is the start of the block."


def _miss(outcome: Outcome) -> Miss:
    cell, probe = outcome.cell, outcome.probe
    lines = cell.block.splitlines()
    wanted = [n for n, line in enumerate(lines) if line.removeprefix("- ") in (*probe.needles, *probe.decoys)]
    shown = [
        Line(place=f"line {n + 1} of {len(lines)}", text=line, marked=line.removeprefix("- ") in probe.needles)
        for n, line in enumerate(lines)
        if any(abs(n - at) <= _LINES_SHOWN for at in wanted)
    ]
    return Miss(
        kind=f"wrong answer: {probe.type}",
        case=f"{cell.length} tokens, depth {cell.depth:.0%}, trial {cell.trial + 1}",
        about=probe.question,
        details={"expected": ", ".join(part[0] for part in probe.expected), "answer": outcome.answer},
        transcript=shown,
    )

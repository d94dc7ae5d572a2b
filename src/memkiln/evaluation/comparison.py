"""Two reports side by side."""

from typing import Literal

from memkiln.errors import UsageError
from memkiln.evaluation.report import Figure, Measure, Miss, Report
from memkiln.schemas.basics import Record


class Change(Record):
    label: str
    a: Measure
    b: Measure
    difference: int | float | None
    verdict: Literal["better", "worse", "within noise", "same", ""]

    @property
    def difference_text(self) -> str:
        if self.difference is None:
            return ""
        return f"{self.difference:+.3f}" if isinstance(self.difference, float) else f"{self.difference:+,}"


class Comparison(Record):
    evaluation: str
    a: dict[str, str]
    b: dict[str, str]
    changes: dict[str, Change]
    # Misses of one report alone.
    fixed: list[Miss]
    new: list[Miss]
    warnings: list[str]


def compare(a: Report, b: Report) -> Comparison:
    if a.evaluation != b.evaluation:
        raise UsageError(f"One report is of {a.evaluation}, the other of {b.evaluation}. Name two of one kind.")
    warnings = [f"Report {name} is of a partial run." for name, report in (("A", a), ("B", b)) if report.partial]
    if a.data_digest != b.data_digest:
        warnings.append("The reports are of different data or options, so a difference may not be the model's.")
    before, after = _all_figures(a), _all_figures(b)
    return Comparison(
        evaluation=a.evaluation,
        a=a.heading,
        b=b.heading,
        changes={name: _change(before[name], after[name]) for name in before if name in after},
        fixed=_only_in(a, b),
        new=_only_in(b, a),
        warnings=warnings,
    )


def _all_figures(report: Report) -> dict[str, Figure]:
    cells = {
        f"{breakdown.by} {row}: {column}": measure
        for breakdown in report.breakdowns
        for row, columns in breakdown.rows.items()
        for column, measure in columns.items()
    }
    return report.figures | {name: Figure(label=name, measure=cell, better="higher") for name, cell in cells.items()}


def _change(a: Figure, b: Figure) -> Change:
    before, after = a.measure, b.measure
    difference = None if before.value is None or after.value is None else round(after.value - before.value, 4)
    verdict: Literal["better", "worse", "within noise", "same", ""]
    if difference == 0:
        verdict = "same"
    elif difference is None or a.better is None:
        verdict = ""
    elif before.overlaps(after):
        verdict = "within noise"
    else:
        verdict = "better" if (difference > 0) == (a.better == "higher") else "worse"
    return Change(label=a.label, a=before, b=after, difference=difference, verdict=verdict)


def _only_in(report: Report, other: Report) -> list[Miss]:
    shared = {(miss.kind, miss.case, miss.about) for miss in other.misses}
    return [miss for miss in report.misses if (miss.kind, miss.case, miss.about) not in shared]

"""The table of results, in Markdown."""

import os
import platform
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from benchmarks.side_by_side.meter import Json


@dataclass(frozen=True)
class Line:
    measure: str
    memkiln: str
    mem0: str = ""
    ratio: str = ""
    target: str = ""
    # None if there is no target, or it depends on a figure of Mem0's that was not measured.
    met: bool | None = None

    def aiming(self, target: str, met: bool | None) -> Self:
        return replace(self, target=target, met=met)


def compared(
    measure: str, ours: float, theirs: float | None, show: Callable[[float], str], at_most: float | None = None
) -> Line:
    """`at_most` is a target for the ratio of memkiln's figure to Mem0's."""
    line = Line(measure, show(ours), *((show(theirs), f"{ours / theirs:.3f}") if theirs else ("", "")))
    return line.aiming(f"ratio at most {at_most}", ours / theirs <= at_most if theirs else None) if at_most else line


def shares(stages: dict[str, Json]) -> str:
    total = sum(stage["wall"] for stage in stages.values())
    return ", ".join(f"{name} {stage['wall'] / total:.0%}" for name, stage in stages.items())


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{cores} cores of {names[0] if names else platform.machine()}, {memory:.0f} GiB, {system}"


def markdown(rows: Iterable[tuple[str, Line]]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [("Row", "Measure", "memkiln", "Mem0", "Ratio", "Target", "Result"), ("---",) * 7]
    lines += [
        (f"`{row}`", line.measure, line.memkiln, line.mem0, line.ratio, line.target, verdicts[line.met])
        for row, line in rows
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

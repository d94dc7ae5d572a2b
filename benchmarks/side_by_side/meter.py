"""What a measured process uses to time itself. Mem0's environment imports it too, so it needs no package."""

import json
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@contextmanager
def metered() -> Iterator[Json]:
    """CPU time covers every thread of this process, native ones too."""
    figures: Json = {}
    cpu, wall = time.process_time(), time.perf_counter()
    yield figures
    figures.update(cpu=time.process_time() - cpu, wall=time.perf_counter() - wall)


def time_queries(search: Callable[[str], Sequence[object]], questions: Sequence[str]) -> Json:
    """The first question loads what a long-lived reader keeps, and is reported apart."""
    times, hits = [], 0
    for question in questions:
        with metered() as figures:
            hits += len(search(question))
        times.append(figures["wall"])
    if not hits:
        raise SystemExit("No question found a memory, so the times mean nothing.")
    return {"first": times[0], "p50": statistics.median(times[1:]), "queries": len(times) - 1, "hits": hits}


def peak_bytes() -> int:
    # On Linux, getrusage would count the peak of the process that started this one.
    if sys.platform == "linux":
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def answer(*tasks: Callable[..., Json]) -> None:
    """Runs the task that the command line names, with the arguments on stdin, and prints its figures."""
    task = next(task for task in tasks if task.__name__ == sys.argv[1])
    print(json.dumps(task(**json.load(sys.stdin)) | {"peak_bytes": peak_bytes()}))

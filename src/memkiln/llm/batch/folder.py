"""Request and result files in a folder, for an offline runner such as vLLM's."""

import math
import shlex
from collections.abc import Callable
from pathlib import Path

from memkiln.errors import Paused
from memkiln.home import write_atomically
from memkiln.llm.batch.desk import Desk, read_result
from memkiln.llm.batch.store import Shipment
from memkiln.llm.transport import decoded


class Folder:
    capacity = math.inf

    def __init__(self, path: Path, model: str, desk: Desk, notify: Callable[[str], None]) -> None:
        self._path, self._model, self._desk, self._notify = path, model, desk, notify
        desk.store.add_folder(path)

    def send(self, shipment: Shipment, data: bytes) -> None:
        write_atomically(self._file(shipment), data)

    def collect(self) -> None:
        shipments = self._desk.shipments()
        others = sorted(set(filter(Path.is_file, self._path.glob("*.jsonl"))) - set(map(self._file, shipments)))
        used = [path for path in others if self._take_in(path)]
        for shipment in shipments:
            self._trim(shipment)
        # While anything is awaited, a runner may still be adding to them.
        if not self._desk.awaited:
            for path in used:
                path.unlink()

    def wait(self) -> None:
        files = [(self._file(shipment), self._file(shipment, "results")) for shipment in self._desk.shipments()]
        commands = [
            shlex.join(["vllm", "run-batch", "--model", self._model, "-i", str(requests), "-o", str(results)])
            for requests, results in files
        ]
        raise Paused(
            f"Requests that await results in {self._path}: {self._desk.awaited:,}. Give each requests-*.jsonl to a "
            "batch runner, put its results in that folder as a .jsonl file, and run again. With vLLM:\n"
            + "\n".join(commands)
        )

    def _file(self, shipment: Shipment, kind: str = "requests") -> Path:
        return self._path / f"{kind}-{shipment.id}.jsonl"

    def _take_in(self, path: Path) -> bool:
        """Whether the file holds results for this home, and for no other."""
        with path.open("rb") as file:
            rows = [read_result(line) for line in file if line.strip()]
        results = [row for row in rows if row]
        ours = [result for result in results if result.custom_id.startswith(f"{self._desk.store.home_tag}-")]
        self._desk.book_in(ours)
        if len(results) < len(rows) and (ours or path.name.startswith("results")):
            self._notify(
                f"Lines in {path} that are not batch results: {len(rows) - len(results):,}. They were skipped."
            )
        return bool(ours) and len(ours) == len(results)

    def _trim(self, shipment: Shipment) -> None:
        """Leaves only unanswered requests, so that running the file again pays for nothing twice."""
        path = self._file(shipment)
        awaited = {self._desk.custom_id(entry): entry for entry in self._desk.store.awaited(shipment)}
        _keep_lines(path, lambda line: awaited.pop(_custom_id(line), None) is not None)
        # What the file has lost is asked again, under the same ids.
        with self._desk.store.transaction():
            self._desk.cancel(awaited.values())
        if not path.exists():
            self._desk.close(shipment)


def purge_folder(folder: Path, owner: str) -> None:
    mark = f"-{owner}-".encode()
    for path in filter(Path.is_file, [*folder.glob("*.json*"), *folder.glob(".*.part")]):
        _keep_lines(path, lambda line: mark not in line)


def _keep_lines(path: Path, wanted: Callable[[bytes], bool]) -> None:
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    kept = list(filter(wanted, lines))
    if len(kept) == len(lines):
        return
    if kept:
        write_atomically(path, b"".join(kept))
    else:
        path.unlink()


def _custom_id(line: bytes) -> str:
    return str(row.get("custom_id")) if isinstance(row := decoded(line), dict) else ""

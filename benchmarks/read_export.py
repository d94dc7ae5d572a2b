"""Reads a generated ChatGPT export with `memkiln read`, and measures its memory: python -m benchmarks.read_export

The export is one line of JSON, as real ones are. It is written to a temporary folder, and deleted afterwards.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from pathlib import Path
from typing import IO, Any

LIMIT_MB = 500
WORDS = [*(f"word{number}" for number in range(5_000)), "café", "北京", "🙂"]


def conversation(rng: random.Random, prose: str, exchanges: int) -> dict[str, Any]:
    """A tree with a hidden root, and a regenerated reply now and then."""
    mapping: dict[str, Any] = {}
    started = 1.7e9 + rng.random() * 5e7

    def add(parent: str | None, role: str | None, length: int = 0) -> str:
        id, at = str(uuid.UUID(int=rng.getrandbits(128))), rng.randrange(len(prose) - length)
        message = role and {
            "id": id,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": started + 30 * len(mapping),
            "content": {"content_type": "text", "parts": [prose[at : at + length]]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "gpt-4o", "citations": []},
            "recipient": "all",
        }
        mapping[id] = {"id": id, "message": message, "parent": parent, "children": []}
        if parent:
            mapping[parent]["children"].append(id)
        return id

    node = add(None, None)
    for _ in range(exchanges):
        node = add(node, "user", rng.randint(20, 600))
        if rng.random() < 0.1:
            add(node, "assistant", 1_000)
        node = add(node, "assistant", rng.randint(200, 4_000))
    return {"title": "A chat", "create_time": started, "mapping": mapping, "current_node": node, "id": node}


def write_export(file: IO[bytes], size: int) -> tuple[int, int]:
    """Gives the number of conversations and of bytes. One conversation in a thousand is very long."""
    rng = random.Random(0)
    prose = " ".join(rng.choices(WORDS, k=200_000))
    count = written = 0
    while written < size:
        text = json.dumps(conversation(rng, prose, 2_000 if count % 1_000 == 50 else rng.randint(1, 20)))
        written += file.write(f"{', ' if count else '['}{text}".encode())
        count += 1
    return count, written + file.write(b"]")


def measure(path: Path) -> dict[str, Any]:
    command = [Path(sys.executable).with_name("memkiln"), "read", path, "--json", "--home", path.parent / "home"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        sessions = sum(1 for _ in process.stdout or ())
        _, status, usage = os.wait4(process.pid, 0)
    return {
        "exit": os.waitstatus_to_exitcode(status),
        "sessions": sessions,
        "peak_mb": round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "wall_seconds": round(time.perf_counter() - started, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1_000)
    parser.add_argument("--zip", action="store_true", help="pack it, as the download is")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.zip" if options.zip else "conversations.json")
        if options.zip:
            with (
                zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
                archive.open("conversations.json", "w", force_zip64=True) as member,
            ):
                count, size = write_export(member, options.megabytes * 10**6)
        else:
            with path.open("wb") as file:
                count, size = write_export(file, options.megabytes * 10**6)
        result = {"export_mb": round(size / 1e6), "conversations": count} | measure(path)
    print(json.dumps(result))
    if result["exit"] or result["sessions"] != count or result["peak_mb"] >= LIMIT_MB:
        sys.exit(f"Failed: every conversation must be read, in under {LIMIT_MB} MB.")


if __name__ == "__main__":
    main()

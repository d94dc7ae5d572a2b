"""Mem0's side of a measurement. It runs in Mem0's own environment, with its default embedded stores."""

import hashlib
import json
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from mem0 import Memory

from benchmarks.side_by_side.meter import Json, answer, metered, time_queries

_DIMENSIONS = 384


def add(path: str, warm_up: Json, questions: list[str], seed: Json | None) -> Json:
    """Seeding, recall and adding share a process, because Mem0 loads its whole store to open it."""
    with TemporaryDirectory() as scratch, _open(Path(scratch), warm_up["url"]) as warm:
        _add_all(warm, _sessions(warm_up["path"]))
    sessions, recall = _sessions(path), None
    with _open(Path(os.environ["MEM0_DIR"]), os.environ["OPENAI_BASE_URL"]) as memory:
        if seed:
            _seed(memory, **seed)
            owner = {"user_id": seed["user"]}
            recall = time_queries(lambda text: memory.search(text, top_k=10, filters=owner)["results"], questions)
        with metered() as figures:
            added = _add_all(memory, sessions)
    # Mem0 logs a reply that it cannot use, and goes on.
    if not added:
        raise SystemExit("Mem0 stored nothing, so its times mean nothing.")
    return figures | {"observations": added, "recall": recall}


def _open(folder: Path, url: str) -> Memory:
    model = {"model": "stand-in", "openai_base_url": url}
    store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": _DIMENSIONS}
    config = {
        "llm": {"provider": "openai", "config": model},
        "embedder": {"provider": "openai", "config": model | {"embedding_dims": _DIMENSIONS}},
        "vector_store": {"provider": "qdrant", "config": store},
        "history_db_path": str(folder / "history.db"),
    }
    return Memory.from_config(config)


def _sessions(folder: str) -> list[Json]:
    return [json.loads(line) for file in sorted(Path(folder).iterdir()) for line in file.read_text().splitlines()]


def _add_all(memory: Memory, sessions: list[Json]) -> int:
    added = 0
    for session in sessions:
        # Mem0's prompt drops a message's name.
        messages = [
            {"role": m["role"], "content": f"{m['name']}: {m['content']}" if "name" in m else m["content"]}
            for m in session["messages"]
        ]
        added += len(memory.add(messages, user_id=session["user_id"])["results"])
    return added


def _seed(memory: Memory, user: str, contents: list[str], vectors: str) -> None:
    """Writes the rows that `add` would, straight to the vector store. Through `add` it would take far longer."""
    now = datetime.now(UTC).isoformat()
    common = {"user_id": user, "created_at": now, "updated_at": now, "attributed_to": "user"}
    payloads = [
        common | {"data": text, "text_lemmatized": text, "hash": hashlib.md5(text.encode()).hexdigest()}
        for text in contents
    ]
    ids = [str(uuid.uuid4()) for _ in contents]
    store = memory.vector_store
    # Qdrant waits for the disk after each row. The seeding is not timed, so it need not.
    database = store.client._client.collections[store.collection_name].storage.storage
    database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
    store.insert(vectors=np.load(vectors).tolist(), ids=ids, payloads=payloads)
    database.executescript("PRAGMA synchronous = FULL; PRAGMA journal_mode = DELETE")


if __name__ == "__main__":
    answer(add)

"""Times `MemoryStore.recall`, local query embedding included: python -m benchmarks.recall_latency

The memories are generated sentences. Their stored vectors are random, since embedding 325,000 texts takes most of
an hour and an exact search takes as long whatever the numbers are. Everything else is the real path.
"""

import argparse
import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from memkiln import Memory, MemoryStore, Source
from memkiln.embedding.embedder import LOCAL_DIMENSIONS
from memkiln.publish import Publisher
from memkiln.schemas.publication import Snapshot
from memkiln.settings import Settings

NOW = datetime.now(UTC)
CHUNK = 20_000
THINGS = "dog garden flight piano sister recipe office marathon novel camera dentist lease bicycle concert".split()  # noqa: SIM905
WORDS = [*THINGS, *(f"word{number}" for number in range(20_000))]
# Zipf's law, as in real text.
WEIGHTS = list(accumulate(1 / rank for rank in range(10, len(WORDS) + 10)))


class RandomVectors(ThreadPoolExecutor):
    """Answers each batch of texts with random unit vectors."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        vectors = np.random.default_rng().standard_normal((len(args[0]), LOCAL_DIMENSIONS), np.float32)
        return super().submit(lambda: vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def snapshot(user: str, size: int) -> Snapshot:
    chance = random.Random(user)

    def memory(number: int) -> Memory:
        words = chance.choices(WORDS, cum_weights=WEIGHTS, k=16)
        name, said = f"Name{chance.randrange(size // 10 + 1)}", NOW - timedelta(hours=number + 24)
        quote = f"I told {name} about the {' '.join(words[3:])}."
        return Memory(
            id=f"{user}-{number}",
            user_id=user,
            kind="episodic" if number % 4 == 0 else "semantic",
            topic="other",
            subject="user",
            content=f"Told {name} about the {' '.join(words[:8])}.",
            entities=[name],
            confidence=0.8,
            valid_from=said,
            sources=[
                Source(session_id=f"s{number // 10}", turn=number % 10 * 2, quote=quote, said_at=said, origin="user")
            ],
        )

    return Snapshot(user, [memory(number) for number in range(size)])


def fill(publisher: Publisher, users: Sequence[str], size: int) -> None:
    step = max(CHUNK // size, 1)
    for start in range(0, len(users), step):
        publisher.publish([snapshot(user, size) for user in users[start : start + step]], NOW)
    publisher.finish()


def timed(
    call: Callable[[str, str], object], users: Iterable[str], before: Callable[[], object] = int
) -> dict[str, float]:
    chance, times = random.Random(0), []
    for user in users:
        question = f"What did I tell Name{chance.randrange(10)} about the {' and the '.join(chance.sample(THINGS, 2))}?"
        before()
        start = time.perf_counter()
        if not call(user, question):
            raise SystemExit(f"Nothing was recalled for {user}.")
        times.append((time.perf_counter() - start) * 1000)
    p50, p95 = np.percentile(times, [50, 95]).round(1).tolist()
    return {"queries": len(times), "p50_ms": p50, "p95_ms": p95, "load": round(os.getloadavg()[0], 1)}


def measure(home: Path, user_count: int, size: int, large_size: int) -> dict[str, dict[str, float]]:
    users = [f"user{number}" for number in range(user_count)]
    with RandomVectors(1) as executor:
        publisher = Publisher(Settings(home=home), executor=executor)
        if publisher.is_missing():
            fill(publisher, users, size)
            fill(publisher, ["large"], large_size)
        store = MemoryStore(home)
        store.recall(users[0], "This loads the model.")
        some = random.Random(0).sample(users[1:], min(300, user_count - 1))
        sizes = iter(range(size + 1, size + 1000))

        def publish_a_change() -> None:
            publisher.publish([snapshot(users[0], next(sizes))], NOW)

        return {
            "many users, first query of each": timed(store.recall, some),
            "many users, later queries": timed(store.recall, some),
            "large user, first query after a publish": timed(store.recall, ["large"] * 20, publish_a_change),
            "large user, first query of a new store": timed(
                lambda *ask: MemoryStore(home).recall(*ask), ["large"] * 20
            ),
            "large user, later queries": timed(store.recall, ["large"] * 300),
            "large user, context": timed(store.context, ["large"] * 100),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=3000)
    parser.add_argument("--size", type=int, default=100, help="memories of each user")
    parser.add_argument("--large-size", type=int, default=25_000, help="memories of the large user")
    parser.add_argument("--keep", type=Path, help="a new folder to keep the store in, or one kept before")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(options.keep or Path(scratch), options.users, options.size, options.large_size)
    for name, figure in figures.items():
        print(json.dumps({"case": name, **figure}))


if __name__ == "__main__":
    main()

"""Which owners each stage still has to do. It is written with the change itself, so a kill loses no work."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal

from memkiln.ledger.database import LIST, Db, listed
from memkiln.schemas.publication import APP_OWNER

Stage = Literal["compare", "summarise", "fold", "publish", "erase", "scrub"]

# Owners are worked on together until they have about this many observations.
_CHUNK_OBSERVATIONS = 10_000
_CHUNK_OWNERS = 1_000


def add(db: Db, user_ids: Iterable[str], *stages: Stage) -> None:
    rows = [{"user_id": user_id, "stage": stage} for user_id in set(user_ids) for stage in stages]
    db.delete("todo", rows)
    db.insert("todo", rows)


def add_to_publish(db: Db, changed: Mapping[str, Collection[str]]) -> None:
    """Only these memories of each owner, beside whatever waits already. `add` asks for all that an owner has."""
    earlier = to_publish(db, changed)
    rows = [
        {"user_id": user_id, "stage": "publish", "memory_ids": None if before is None else [*{*before, *ids}]}
        for user_id, ids in changed.items()
        for before in [earlier.get(user_id, [])]
    ]
    db.delete("todo", [{"user_id": user_id, "stage": "publish"} for user_id in changed])
    db.insert("todo", rows)


def to_publish(db: Db, user_ids: Collection[str]) -> dict[str, list[str] | None]:
    """The ids of each waiting owner's changed memories, or None for all."""
    sql = f"SELECT user_id, memory_ids FROM todo WHERE stage = 'publish' AND user_id IN {LIST}"
    return dict(db.rows(sql, listed(user_ids)))


def add_everyone(db: Db, *stages: Stage) -> None:
    add(db, db.column("SELECT user_id FROM sessions UNION SELECT user_id FROM observations"), *stages)
    add(db, [APP_OWNER], *(stage for stage in stages if stage == "publish"))


def waiting(db: Db, stage: Stage, among: Collection[str] | None = None) -> dict[str, int]:
    """Each owner, with a ticket to give to `finish`."""
    sql = f"SELECT user_id, serial FROM todo WHERE stage = ? AND (? OR user_id IN {LIST}) ORDER BY 1"
    return dict(db.rows(sql, stage, among is None, listed(among or ())))


def finish(db: Db, tickets: Mapping[str, int]) -> None:
    """Work that was added after the ticket was taken stays."""
    db.delete("todo", [{"serial": serial} for serial in tickets.values()])


def in_chunks(db: Db, user_ids: Collection[str]) -> Iterator[list[str]]:
    """Groups of owners that fit in memory together."""
    sql = f"SELECT user_id, count(*) FROM observations WHERE user_id IN {LIST} GROUP BY 1"
    sizes = dict(db.rows(sql, listed(user_ids))) if user_ids else {}
    chunk: list[str] = []
    size = 0
    for user_id in user_ids:
        chunk.append(user_id)
        size += sizes.get(user_id, 0)
        if size >= _CHUNK_OBSERVATIONS or len(chunk) >= _CHUNK_OWNERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk

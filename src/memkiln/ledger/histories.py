"""The inputs of the fold: observations, links, decisions and merged wordings. And what grounding refused."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from memkiln.ledger import sessions
from memkiln.ledger.database import LIST, Db, listed
from memkiln.schemas.basics import USER
from memkiln.schemas.history import Checkpoint, Decision, History, Link, Recorded
from memkiln.schemas.observation import Observation, Rejection


class Provenance(NamedTuple):
    observation: Observation
    run_id: int
    model: str | None
    prompt_version: str | None


def load(
    db: Db, user_ids: Collection[str], *, known: Mapping[str, History] | None = None, with_sessions: bool = True
) -> list[History]:
    """Observations and decisions are taken from `known` histories. Only one who asked to forget gets their sessions."""
    histories, known = {user_id: History(user_id) for user_id in user_ids}, known or {}
    for user_id in known.keys() & histories.keys():
        histories[user_id] = History(user_id, known[user_id].observations, decisions=known[user_id].decisions)
    unknown = histories.keys() - known.keys()

    def rows(columns: str, table: str, owners: Collection[str], rest: str = "") -> list[tuple[Any, ...]]:
        sql = f"SELECT user_id, {columns} FROM {table} WHERE user_id IN {LIST} {rest}"
        return db.rows(sql, listed(owners)) if owners else []

    for user_id, body, *origin in rows("body, run_id, generation, begun_in", "observations", unknown):
        histories[user_id].observations.append(Recorded(Observation.model_validate_json(body), *origin))
    for user_id, body in rows("body", "decisions", unknown, "ORDER BY serial"):
        histories[user_id].decisions.append(Decision.model_validate_json(body))
    for user_id, *link in rows("first, second, relation, run_id", "links", histories, "AND relation <> 'unrelated'"):
        histories[user_id].links.append(Link(*link))
    joined = "string_agg(first || second, ' ')"
    for user_id, pairs in rows(joined, "links", histories, "AND relation = 'unrelated' GROUP BY 1"):
        histories[user_id].unrelated = set(pairs.split())
    for user_id, key, content in rows("key, content", "wordings", histories, "AND asked"):
        histories[user_id].wordings[key] = content
    if with_sessions:
        forgetful = [h.user_id for h in histories.values() if any(r.observation.forget for r in h.observations)]
        for session in sessions.transcripts_of(db, forgetful):
            histories[session.user_id].sessions.append(session)
    return list(histories.values())


def stamps(db: Db, user_ids: Collection[str]) -> dict[str, int]:
    """For each owner, a number that changes with their observations and decisions."""
    return dict(
        db.rows(
            f"""SELECT user_id, sum(part) FROM (
                SELECT user_id, hash(body, run_id) AS part FROM observations
                UNION ALL SELECT user_id, hash(serial) FROM decisions) WHERE user_id IN {LIST} GROUP BY 1""",
            listed(user_ids),
        )
    )


def checkpoints(db: Db, user_ids: Collection[str]) -> dict[str, Checkpoint]:
    rows = db.rows(f"SELECT user_id, body FROM compared WHERE user_id IN {LIST}", listed(user_ids))
    return {user_id: json.loads(body) for user_id, body in rows}


def save_checkpoints(db: Db, compared: Mapping[str, Checkpoint]) -> None:
    db.delete("compared", [{"user_id": user_id} for user_id in compared])
    db.insert("compared", [{"user_id": user_id, "body": json.dumps(each)} for user_id, each in compared.items()])


def add_observations(db: Db, recorded: Iterable[Recorded], model: str | None, prompt_version: str | None) -> None:
    rows = [
        {
            "user_id": observation.user_id,
            "session_id": observation.session_id,
            "id": observation.id,
            "run_id": run_id,
            "generation": generation,
            "begun_in": begun_in,
            "model": model,
            "prompt_version": prompt_version,
            "body": observation.model_dump_json(exclude_defaults=True),
        }
        for observation, run_id, generation, begun_in in recorded
    ]
    db.insert("observations", rows)


def anonymise(db: Db, corrections: Sequence[Observation]) -> None:
    """Takes from operators' corrections the labels that they took over from an erased session."""
    for o in corrections:
        subject = o.subject if o.subject == USER or o.subject.casefold() in o.content.casefold() else "someone"
        bare = o.model_copy(update={"subject": subject, "occurred_at": None, "occurred_precision": None})
        db.rows("UPDATE observations SET body = ? WHERE id = ?", bare.model_dump_json(exclude_defaults=True), o.id)
        db.rows("DELETE FROM memories WHERE user_id = ? AND list_contains(observation_ids, ?)", o.user_id, o.id)


def observations(
    db: Db,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    run_id: int | None = None,
    ids: Iterable[str] | None = None,
) -> list[Provenance]:
    """Each once, with the latest run that gave it, whether or not it is in force."""
    rows = db.rows(
        "SELECT body, run_id, model, prompt_version FROM observations "
        "WHERE user_id = coalesce(?, user_id) AND (? IS NULL OR session_id = ?) AND run_id = coalesce(?, run_id) "
        f"{'' if ids is None else f'AND id IN {LIST}'} ORDER BY run_id",
        *(user_id, session_id, session_id, run_id),
        *([] if ids is None else [listed(ids)]),
    )
    found = (Provenance(Observation.model_validate_json(body), *rest) for body, *rest in rows)
    return list({provenance.observation.id: provenance for provenance in found}.values())


def add_rejections(db: Db, run_id: int, refused: Sequence[Rejection]) -> None:
    columns = {"user_id", "session_id", "turn", "reason"}
    db.insert(
        "rejections", [r.model_dump(include=columns) | {"run_id": run_id, "body": r.model_dump_json()} for r in refused]
    )


def rejections(
    db: Db, *, user_id: str | None = None, session_id: str | None = None, run_id: int | None = None
) -> list[Rejection]:
    bodies = db.column(
        "SELECT body FROM rejections WHERE user_id = coalesce(?, user_id) AND session_id = coalesce(?, session_id) "
        "AND run_id = coalesce(?, run_id) ORDER BY user_id, session_id, turn",
        *(user_id, session_id, run_id),
    )
    return [Rejection.model_validate_json(body) for body in bodies]


def delete_rejections(db: Db, keys: Iterable[sessions.Key]) -> None:
    db.delete("rejections", [{"user_id": user_id, "session_id": session_id} for user_id, session_id in keys])


def turns_rejected_for(db: Db, user_ids: Collection[str], reason: str) -> set[tuple[str, str, int]]:
    sql = f"SELECT user_id, session_id, turn FROM rejections WHERE reason = ? AND user_id IN {LIST}"
    return set(db.rows(sql, reason, listed(user_ids)))


def add_links(db: Db, links: Sequence[tuple[str, Link]], run_id: int, model: str) -> None:
    """Leaves out those of an owner who was erased while the model worked."""
    present = set(db.column(f"SELECT DISTINCT user_id FROM todo WHERE user_id IN {LIST}", listed(dict(links))))
    rows = (link._asdict() | {"user_id": user_id, "run_id": run_id, "model": model} for user_id, link in links)
    db.insert("links", [row for row in rows if row["user_id"] in present])


def add_decisions(db: Db, decisions: Iterable[Decision]) -> None:
    columns = {"user_id", "session_id", "run_id", "action"}
    rows = [d.model_dump(include=columns) | {"body": d.model_dump_json(exclude_defaults=True)} for d in decisions]
    db.insert("decisions", rows)


def rollbacks(db: Db) -> list[Decision]:
    return decisions(db, "rollback")


def decisions(db: Db, action: str) -> list[Decision]:
    bodies = db.column("SELECT body FROM decisions WHERE action = ? ORDER BY serial", action)
    return [Decision.model_validate_json(body) for body in bodies]


def owners_touched_by(db: Db, run_id: int) -> list[str]:
    selects = (f"SELECT user_id FROM {table} WHERE run_id = $1" for table in ("observations", "links", "decisions"))
    brought = "SELECT user_id FROM sessions WHERE list_contains(CAST(body -> '$.arrivals[*][1]' AS INTEGER[]), $1)"
    return sorted(db.column(" UNION ".join([*selects, brought]), run_id))


def want_wordings(db: Db, wanted: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
    """For each owner, the groups of statements that no model has been asked to word."""
    db.rows(f"DELETE FROM wordings WHERE NOT asked AND user_id IN {LIST}", listed(wanted))
    rows = [
        {"user_id": user_id, "key": key, "statements": list(statements), "asked": False}
        for user_id, groups in wanted.items()
        for key, statements in groups.items()
    ]
    db.insert("wordings", rows)


def wanted_wordings(db: Db) -> list[tuple[str, tuple[str, ...]]]:
    rows = db.rows("SELECT user_id, statements FROM wordings WHERE NOT asked ORDER BY user_id, key")
    return [(user_id, tuple(statements)) for user_id, statements in rows]


def save_wordings(db: Db, wordings: Sequence[tuple[str, str, str | None]]) -> list[str]:
    """Fills in only what is still wanted, so a late reply brings back nothing erased. Returns the owners."""
    if not wordings:
        return []
    with db.staged([{"user_id": user_id, "key": key, "content": content} for user_id, key, content in wordings]):
        db.rows(
            "UPDATE wordings SET asked = true, content = staged.content FROM staged "
            "WHERE wordings.user_id = staged.user_id AND wordings.key = staged.key"
        )
        return db.column("SELECT DISTINCT user_id FROM wordings SEMI JOIN staged USING (user_id, key)")

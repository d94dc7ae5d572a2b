"""The last stage: what the ledger says that agents may read goes to LanceDB."""

from collections.abc import Collection, Iterator
from functools import partial

from memkiln.consolidation.standing import undone_runs
from memkiln.errors import MemkilnError
from memkiln.ledger import Db, histories, memories, runs, sessions, todo
from memkiln.pipeline.run import Run, now
from memkiln.publish import Publisher
from memkiln.schemas.publication import Passage, Snapshot

# Whether passages are published is kept in the ledger, so that an operator's command need not repeat the setting.
PASSAGES_FACT = "passages"


def publish(run: Run, owners: Collection[str] | None = None) -> None:
    """A failure is reported, and leaves its owners to the next run."""
    try:
        _publish(run, Publisher(run.settings, executor=run.executor), owners)
    except MemkilnError as error:
        run.fail(f"Publishing failed; the memories are kept, and the next run publishes them. {error}")


def snapshots(db: Db, owners: Collection[str]) -> list[Snapshot]:
    found = {user_id: Snapshot(user_id) for user_id in owners}
    for version in memories.versions(db, user_ids=owners).values():
        found[version.memory.user_id].memories.append(version.memory)
    if runs.fact(db, PASSAGES_FACT) == str(True):
        for passage in _passages(db, owners):
            found[passage.user_id].passages.append(passage)
    return list(found.values())


def _publish(run: Run, publisher: Publisher, owners: Collection[str] | None) -> None:
    with run.settling():
        if missing := publisher.is_missing():
            with run.ledger.write() as db:
                todo.add_everyone(db, "publish")
    with run.ledger.read() as db:
        chunks = list(todo.in_chunks(db, todo.waiting(db, "publish", None if missing else owners)))
    if not chunks and not missing:
        return
    for number, chunk in enumerate(chunks or [[]], 1):
        with run.settling():
            with run.ledger.read() as db:
                tickets = todo.waiting(db, "publish", chunk)
                loaded = snapshots(db, tickets)
            run.report.rows_published += publisher.publish(loaded, now(), partial(run.watcher.progress, "publish"))
            if number >= len(chunks):
                publisher.finish()
            with run.ledger.write() as db:
                todo.finish(db, tickets)


def _passages(db: Db, owners: Collection[str]) -> Iterator[Passage]:
    flags = memories.turn_flags(db, owners)
    flags |= dict.fromkeys(histories.turns_rejected_for(db, owners, "excluded topic"), "withheld")
    undone, _ = undone_runs(histories.rollbacks(db))
    transcripts = sessions.transcripts_of(db, owners)
    heads = sessions.heads(db, [(session.user_id, session.session_id) for session in transcripts])
    for session in transcripts:
        head = heads[session.user_id, session.session_id]
        # A turn that no model has read may hold a request to forget.
        unread = set(head.pending_turns)
        for turn, message in enumerate(session.messages if head.first_run not in undone else ()):
            flag = flags.get((*head.key, turn))
            if message.role == "user" and message.content.strip() and flag != "withheld" and turn not in unread:
                yield Passage(
                    user_id=session.user_id,
                    session_id=session.session_id,
                    turn=turn,
                    speaker=message.name,
                    namespace=session.namespace,
                    content=message.content,
                    said_at=session.said_at(turn),
                    outdated=flag == "outdated",
                )

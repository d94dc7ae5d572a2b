"""Takes deleted text off the disk. The work is recorded with the delete, so any later run finishes it."""

from memkiln import inbox
from memkiln.errors import MemkilnError
from memkiln.ledger import erasure, sessions, todo
from memkiln.llm.batch import purge
from memkiln.pipeline.consolidate import consolidate
from memkiln.pipeline.publish import publish
from memkiln.pipeline.run import Run
from memkiln.pipeline.snapshots import snapshots
from memkiln.publish import Publisher
from memkiln.schemas.publication import APP_OWNER


def scrub(run: Run) -> None:
    with run.ledger.read() as db:
        if not erasure.is_unfinished(db):
            return
    with run.settling():
        with run.ledger.read() as db:
            erased, tickets = todo.waiting(db, "erase"), todo.waiting(db, "scrub")
            tombstones = sessions.tombstones(db)
        _clear_inbox(run, tombstones)
        for user_id in erased:
            purge(run.settings, user_id)
        consolidate(run, tickets, guarded=False)
        with run.ledger.write() as db:
            for user_id in erased:
                erasure.delete_orphans(db, user_id)
            todo.finish(db, erased)
        is_scrubbed = _scrub_published(run, list(tickets))
        with run.ledger.write() as db:
            todo.finish(db, tickets if is_scrubbed else {})
            erasure.ask_for_rewrite(db)
        erasure.rewrite(run.ledger)


def _clear_inbox(run: Run, tombstones: set[str]) -> None:
    for entry in inbox.pending(run.settings.paths):
        if isinstance(entry, inbox.Entry) and sessions.tombstone(entry.user_id, entry.session_id) in tombstones:
            entry.path.unlink(missing_ok=True)


def _scrub_published(run: Run, owners: list[str]) -> bool:
    if not owners:
        return True
    try:
        publisher = Publisher(run.settings)
        with run.ledger.write() as db:
            wanted = snapshots(db, [*owners, APP_OWNER])
            # Clearing an owner needs no embedder, so it works with any settings.
            emptied = [snapshot.user_id for snapshot in wanted if not (snapshot.memories or snapshot.passages)]
            tickets = todo.waiting(db, "publish", emptied)
        for user_id in emptied:
            publisher.withdraw(user_id)
        with run.ledger.write() as db:
            todo.finish(db, tickets)
            behind = todo.waiting(db, "publish", [*owners, APP_OWNER])
        if behind:
            publish(run, behind)
        with run.ledger.read() as db:
            # If publishing failed, agents read nothing of these owners until it succeeds.
            for user_id in todo.waiting(db, "publish", behind):
                publisher.withdraw(user_id)
        publisher.scrub(wanted)
    except MemkilnError as error:
        run.fail(f"Deleted text may still be in the published tables, and the next run tries again. {error}")
        return False
    return True

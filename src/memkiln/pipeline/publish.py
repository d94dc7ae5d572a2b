"""The last stage: what the ledger says that agents may read goes to LanceDB."""

from collections.abc import Collection
from functools import partial

from memkiln.errors import MemkilnError
from memkiln.ledger import todo
from memkiln.pipeline.run import Run, now
from memkiln.pipeline.snapshots import snapshots_of_changes
from memkiln.publish import Publisher
from memkiln.schemas.publication import APP_OWNER


def publish(run: Run, owners: Collection[str] | None = None) -> None:
    """A failure is reported, and leaves its owners to the next run."""
    try:
        _publish(run, Publisher(run.settings, executor=run.executor), owners)
    except MemkilnError as error:
        run.fail(f"Publishing failed; the memories are kept, and the next run publishes them. {error}")


def _publish(run: Run, publisher: Publisher, owners: Collection[str] | None) -> None:
    with run.settling():
        if missing := publisher.is_missing():
            with run.ledger.write() as db:
                todo.add_everyone(db, "publish")
    among = None if missing or owners is None else [*owners, APP_OWNER]
    with run.ledger.read() as db:
        chunks = list(todo.in_chunks(db, todo.waiting(db, "publish", among)))

    def publish_chunk(chunk: list[str]) -> None:
        with run.settling():
            with run.ledger.read() as db:
                tickets = todo.waiting(db, "publish", chunk)
                loaded = snapshots_of_changes(db, tickets, now())
            run.report.rows_published += publisher.publish(loaded, now(), partial(run.watcher.progress, "publish"))
            if chunk is chunks[-1]:
                publisher.finish()
            with run.ledger.write() as db:
                todo.finish(db, tickets)

    run.watcher.each(chunks, publish_chunk)

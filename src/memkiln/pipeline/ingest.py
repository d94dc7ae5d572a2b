"""Stage one: files and the inbox become redacted sessions in the ledger."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from itertools import islice

from memkiln import inbox, readers
from memkiln.counting import counted
from memkiln.ledger import Db, sessions
from memkiln.pipeline.arrivals import Arrivals
from memkiln.pipeline.report import RunReport
from memkiln.pipeline.run import Run
from memkiln.privacy.redaction import Redactor
from memkiln.schemas.basics import digest
from memkiln.schemas.transcript import StoredSession
from memkiln.settings import Settings

_BATCH_SESSIONS = 1000
_BATCH_CHARACTERS = 16_000_000
_READING_SETTINGS = {"timezone", "date_order", "columns", "readers"}


@dataclass
class Batch:
    """Sessions to store together, and the files whose last session is among them."""

    sessions: list[tuple[StoredSession, Callable[[], Iterable[str]] | None]] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    characters: int = 0

    def offer(self, arrivals: Arrivals, report: RunReport) -> None:
        arrivals.look_up([(session.user_id, session.session_id) for session, _ in self.sessions])
        for session, spare_ids in self.sessions:
            outcome = arrivals.take(session, spare_ids)
            report.arrivals["older" if outcome == "outranked" else outcome] += 1
            if outcome == "new" and session.undated:
                report.undated += 1
            if outcome == "outranked":
                report.warnings.append(
                    f"Session {session.session_id!r} of {session.user_id!r} has two versions that end at the same "
                    "time, and the known one stays. To use this one, give its last message a later timestamp."
                )


def ingest(run: Run, paths: Sequence[str], user: str | None) -> None:
    with run.ledger.read() as db:
        read_before = sessions.read_files(db)

    owners: set[str] = set()

    def store(batch: Batch) -> None:
        owners.update(session.user_id for session, _ in batch.sessions)
        with run.ledger.write() as db:
            arrivals = Arrivals(db, run.id)
            batch.offer(arrivals, run.report)
            arrivals.save()
            sessions.save_read_files(db, batch.files)
        run.watcher.progress("read", run.report.arrivals.total(), None)

    run.watcher.each(batches(run.settings, paths, user, read_before, run.report), store)
    _take_inbox(run)
    if user and owners and user not in owners:
        named = ", ".join(map(repr, sorted(owners)[:3]))
        run.warn(f"--user {user} was not used: the sessions name their own user, and are stored under {named}.")
    if run.report.undated:
        run.warn(
            f"No time is given for {counted(run.report.undated, 'session')}, so each is dated by its file's last "
            'change, and words such as "yesterday" get no date. Add `started_at` to date them.'
        )


def batches(
    settings: Settings, paths: Sequence[str], user: str | None, read_before: dict[str, str], report: RunReport
) -> Iterator[Batch]:
    redactor, batch = Redactor(settings), Batch()
    options = digest(version("memkiln"), user, settings.model_dump(include=_READING_SETTINGS))
    for source in readers.discover(paths, skip=settings.home):
        if isinstance(source, readers.Problem):
            _note(source, report)
            continue
        place = digest(source.path.absolute()) if source.path and source.size else None
        edition = f"{source.size}:{source.modified_ns}:{options}"
        if place and read_before.get(place) == edition:
            report.files["unchanged"] += 1
            continue
        report.files["read"] += 1
        failures = len(report.failures)
        for session, found in _sessions_in(source, settings, user, report):
            batch.sessions.append((redactor.session(session), None if found.session.session_id else found.spare_ids))
            batch.characters += sum(len(message.content) for message in session.messages)
            if len(batch.sessions) >= _BATCH_SESSIONS or batch.characters >= _BATCH_CHARACTERS:
                yield batch
                batch = Batch()
        if place and len(report.failures) == failures:
            batch.files[place] = edition
    if batch.sessions or batch.files:
        yield batch


def _sessions_in(
    source: readers.Input, settings: Settings, user: str | None, report: RunReport
) -> Iterator[tuple[StoredSession, readers.Found]]:
    changed_at = datetime.fromtimestamp(source.modified_ns / 1e9, UTC) if source.modified_ns else datetime.now(UTC)
    ownerless = 0
    for number, found in enumerate(readers.read(source, settings)):
        if isinstance(found, readers.Problem):
            _note(found, report)
            continue
        session = found.session
        if not (owner := session.user_id or user):
            ownerless += 1
            continue
        started_at = session.started_at or next((m.timestamp for m in session.messages if m.timestamp), None)
        stored = StoredSession(
            user_id=owner,
            session_id=found.session_id,
            # Sessions with no time keep their order in the file.
            started_at=started_at or changed_at + timedelta(microseconds=number),
            undated=started_at is None,
            namespace=session.namespace,
            messages=session.messages,
        )
        yield stored, found
    if ownerless:
        report.failures.append(
            f"{source.name}: refused {counted(ownerless, 'session')} with no user. Name the owner with --user ID."
        )


def _note(problem: readers.Problem, report: RunReport) -> None:
    (report.failures if problem.severity == "error" else report.warnings).append(str(problem))


def _take_inbox(run: Run) -> None:
    waiting = inbox.pending(run.settings.paths)
    while chunk := list(islice(waiting, _BATCH_SESSIONS)):
        entries = [entry for entry in chunk if isinstance(entry, inbox.Entry)]
        for unreadable in (entry for entry in chunk if isinstance(entry, inbox.Unreadable)):
            run.fail(f"{unreadable.path}: {unreadable.message}")
        with run.ledger.write() as db:
            taken = sessions.known_receipts(db, (entry.receipt for entry in entries))
            fresh = [entry for entry in entries if entry.receipt not in taken]
            arrivals = Arrivals(db, run.id)
            appended(run.settings, db, fresh).offer(arrivals, run.report)
            arrivals.save()
            keyed = (((entry.user_id, entry.session_id), entry.receipt) for entry in fresh)
            sessions.add_receipts(db, [(key, receipt) for key, receipt in keyed if key in arrivals.changed])
        # Only now, so that a kill loses no turn. The receipts keep it from being appended twice.
        for entry in entries:
            entry.path.unlink(missing_ok=True)


def appended(settings: Settings, db: Db, entries: Sequence[inbox.Entry]) -> Batch:
    """The sessions that these entries belong to, each with its new turns at the end."""
    grown = sessions.transcripts(db, {(entry.user_id, entry.session_id) for entry in entries})
    for entry in entries:
        key = entry.user_id, entry.session_id
        session = grown.get(key) or StoredSession(
            user_id=entry.user_id,
            session_id=entry.session_id,
            started_at=next((m.timestamp for m in entry.messages if m.timestamp), datetime.now(UTC)),
            namespace=entry.namespace,
            messages=[],
        )
        grown[key] = session.model_copy(update={"messages": [*session.messages, *entry.messages]})
    redactor = Redactor(settings)
    return Batch([(redactor.session(session), None) for session in grown.values()])

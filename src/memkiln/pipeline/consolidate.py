"""Folds each changed owner, and records the difference from the last fold."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from memkiln.consolidation.case import Case
from memkiln.consolidation.fold import Folded, fold
from memkiln.consolidation.generalise import contributions
from memkiln.consolidation.holds import fold_guarded
from memkiln.consolidation.passages import turn_flags
from memkiln.consolidation.revisions import revisions_between
from memkiln.ledger import Db, histories, memories, playbooks, todo
from memkiln.pipeline.run import Run, now
from memkiln.schemas.history import Decision, History
from memkiln.schemas.publication import APP_OWNER
from memkiln.schemas.revision import Revision, Version


@dataclass
class _Outcome:
    case: Case
    folded: Folded
    holds: list[Decision]
    stored: list[memories.Stub]
    versions: dict[str, Version]
    # Keys and bodies that the ledger lacks, and keys that the new fold lacks.
    opened: dict[str, str]
    closed: set[str]

    @property
    def user_id(self) -> str:
        return self.case.history.user_id

    def changed_ids(self) -> set[str]:
        ids = {self.versions[key].memory.id for key in self.opened}
        return ids | {stub.memory_id for stub in self.stored if stub.key in self.closed}

    def revisions(self, earlier: dict[str, Version]) -> list[Revision]:
        old = {stub.key: earlier[stub.key] for stub in self.stored if stub.key in earlier}
        return revisions_between(old, self.versions, self.changed_ids(), self.folded)


def consolidate(run: Run, owners: Collection[str] | None = None, *, guarded: bool = True) -> None:
    """`guarded` holds back an unusual number of retirements. An operator's undoing is not guarded."""
    with run.ledger.read() as db:
        chunks = list(todo.in_chunks(db, todo.waiting(db, "fold", owners)))
    done = 0

    def fold_chunk(chunk: list[str]) -> None:
        nonlocal done
        with run.settling():
            with run.ledger.read() as db:
                tickets = todo.waiting(db, "fold", chunk)
                loaded, stored = histories.load(db, tickets), memories.stubs(db, tickets, now())
            outcomes = [_fold(run, history, stored[history.user_id], guarded) for history in loaded]
            with run.ledger.write() as db:
                _record(db, run, outcomes)
                todo.finish(db, tickets)
                todo.add(db, tickets, "publish")
        done += len(chunk)
        run.watcher.progress("consolidate", done, sum(map(len, chunks)))

    run.watcher.each(chunks, fold_chunk)


def _fold(run: Run, history: History, stored: list[memories.Stub], guarded: bool) -> _Outcome:
    case, settings = Case(history, run.policy), run.settings
    if guarded:
        established = [stub.observation_ids for stub in stored if stub.is_current]
        folded, holds = fold_guarded(case, established, run.id, share=settings.hold_share, minimum=settings.hold_min)
    else:
        folded, holds = fold(case), []
    known, versions, opened = {stub.key for stub in stored}, {}, {}
    for version in folded.versions:
        key, body = memories.serialised(version)
        versions[key] = version
        if key not in known:
            opened[key] = body
    return _Outcome(case, folded, holds, stored, versions, opened, known - versions.keys())


def _record(db: Db, run: Run, outcomes: list[_Outcome]) -> None:
    owners = [outcome.user_id for outcome in outcomes]
    changed = {key for outcome in outcomes if outcome.stored for key in outcome.changed_ids()}
    earlier = memories.versions(db, user_ids=owners, ids=changed) if changed else {}
    revisions = [(outcome.user_id, revision) for outcome in outcomes for revision in outcome.revisions(earlier)]
    opened = ((key, body, outcome.versions[key]) for outcome in outcomes for key, body in outcome.opened.items())
    memories.replace(db, {key for outcome in outcomes for key in outcome.closed}, opened, now())
    memories.add_revisions(db, run.id, revisions)
    for outcome in outcomes:
        if outcome.folded.marked and (outcome.closed or outcome.folded.new_marks):
            memories.purge_past(db, outcome.user_id, outcome.folded.marked)

    histories.add_decisions(db, (d for outcome in outcomes for d in (*outcome.holds, *outcome.folded.new_marks)))
    histories.want_wordings(db, {outcome.user_id: dict(_unworded(outcome)) for outcome in outcomes})
    left_out = [
        {"user_id": o.user_id, "observation_id": key, "reason": why, "awaits_review": key in o.folded.awaiting_review}
        for o in outcomes
        for key, why in o.folded.left_out.items()
    ]
    memories.save_left_out(db, owners, left_out)
    flags = [
        {"user_id": o.user_id, "session_id": session_id, "turn": turn, "flag": flag}
        for o in outcomes
        for (session_id, turn), flag in turn_flags(o.case, o.folded).items()
    ]
    memories.save_turn_flags(db, owners, flags)
    _record_playbooks(db, outcomes)
    run.report.changes.update(revision.action for _, revision in revisions)


def _record_playbooks(db: Db, outcomes: list[_Outcome]) -> None:
    old = playbooks.of_users(db, [outcome.user_id for outcome in outcomes])
    known = {user_id: list(own) for user_id, own in groupby(old, key=lambda each: each.user_id)}
    new = [each for o in outcomes for each in contributions(o.case, o.folded.versions, known.get(o.user_id, ()))]
    if set(old) != set(new):
        playbooks.replace(db, set(old) - set(new), set(new) - set(old))
        todo.add(db, [APP_OWNER], "publish")


def _unworded(outcome: _Outcome) -> Iterator[tuple[str, tuple[str, ...]]]:
    return ((key, group) for key, group in outcome.folded.merges.items() if key not in outcome.case.history.wordings)

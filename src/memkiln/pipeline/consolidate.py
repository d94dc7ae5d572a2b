"""Folds each changed owner, and records the difference from the last fold."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from memkiln.consolidation.case import Case
from memkiln.consolidation.drafts import wording_key
from memkiln.consolidation.fold import Folded, fold
from memkiln.consolidation.generalise import contributions
from memkiln.consolidation.holds import fold_guarded
from memkiln.consolidation.passages import turn_flags
from memkiln.consolidation.revisions import revisions_between
from memkiln.ledger import Db, histories, memories, playbooks, todo
from memkiln.pipeline.run import Run, now
from memkiln.schemas.history import Decision
from memkiln.schemas.publication import APP_OWNER
from memkiln.schemas.revision import Revision, Version


@dataclass
class _Outcome:
    case: Case
    folded: Folded
    holds: list[Decision]
    # Versions that the ledger lacks, those that it has under another fingerprint, and keys that the fold lacks.
    opened: list[memories.Built]
    rebuilt: list[memories.Built]
    closed: set[str]
    # Of the memories that changed: their ids, their keys in the ledger, and their versions now.
    changed_ids: set[str]
    old_keys: list[str]
    versions: dict[str, Version]

    @property
    def user_id(self) -> str:
        return self.case.history.user_id

    def revisions(self, earlier: dict[str, Version]) -> list[Revision]:
        return revisions_between({key: earlier[key] for key in self.old_keys}, self.versions, self.folded)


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
                loaded, stored = run.cases.load(db, tickets, with_sessions=True), memories.stubs(db, tickets, now())
            outcomes = [_fold(run, prepare(), stored[owner], guarded) for owner, prepare in loaded.items()]
            for outcome in outcomes if guarded else ():
                _warn(run, outcome, stored[outcome.user_id])
            with run.ledger.write() as db:
                _record_memories(db, run, outcomes)
                _record_the_rest(db, outcomes)
                _record_playbooks(db, outcomes)
                todo.finish(db, tickets)
                todo.add_to_publish(db, {outcome.user_id: outcome.changed_ids for outcome in outcomes})
        done += len(chunk)
        run.watcher.progress("consolidate", done, sum(map(len, chunks)))

    run.watcher.each(chunks, fold_chunk)


def _fold(run: Run, case: Case, stored: list[memories.Stub], guarded: bool) -> _Outcome:
    if guarded:
        established, settings = [stub.observation_ids for stub in stored if stub.is_current], run.settings
        folded, holds = fold_guarded(case, established, run.id, share=settings.hold_share, minimum=settings.hold_min)
    else:
        folded, holds = fold(case), []
    key_of, known = {stub.fingerprint: stub.key for stub in stored}, {stub.key for stub in stored}
    drafts, built = {}, {}
    for draft in folded.drafts:
        fingerprint = draft.fingerprint()
        if (key := key_of.get(fingerprint)) is None:
            made = memories.built(draft.version(), fingerprint)
            key, built[made.key] = made.key, made
        drafts[key] = draft
    opened, closed = [each for key, each in built.items() if key not in known], known - drafts.keys()
    changed = {each.version.memory.id for each in opened} | {stub.memory_id for stub in stored if stub.key in closed}
    return _Outcome(
        case,
        folded,
        holds,
        opened=opened,
        rebuilt=[each for key, each in built.items() if key in known],
        closed=closed,
        changed_ids=changed,
        old_keys=[stub.key for stub in stored if stub.memory_id in changed],
        versions={
            k: built[k].version if k in built else d.version() for k, d in drafts.items() if d.memory_id in changed
        },
    )


def _record_memories(db: Db, run: Run, outcomes: list[_Outcome]) -> None:
    changed = {key for outcome in outcomes if outcome.old_keys for key in outcome.changed_ids}
    earlier = memories.versions(db, user_ids=[o.user_id for o in outcomes], ids=changed) if changed else {}
    revisions = [(outcome.user_id, revision) for outcome in outcomes for revision in outcome.revisions(earlier)]
    closed = {key for outcome in outcomes for key in outcome.closed}
    memories.replace(db, closed, (each for outcome in outcomes for each in outcome.opened), now())
    memories.set_fingerprints(db, [each for outcome in outcomes for each in outcome.rebuilt])
    memories.add_revisions(db, run.id, revisions)
    for outcome in outcomes:
        if outcome.folded.marked and (outcome.closed or outcome.folded.new_marks):
            memories.purge_past(db, outcome.user_id, outcome.folded.marked)
    run.report.changes.update(revision.action for _, revision in revisions)


def _warn(run: Run, outcome: _Outcome, stored: list[memories.Stub]) -> None:
    folded, user = outcome.folded, outcome.user_id
    current, void = [stub for stub in stored if stub.is_current], outcome.case.in_force.void
    gone = sum(all(key in void for key in stub.observation_ids) for stub in current) if void else 0
    lost = gone - len({each.version.memory.id for each in outcome.opened})
    if lost >= run.settings.hold_min and lost > run.settings.hold_share * len(current):
        run.warn(
            f"{user!r} has {lost} fewer memories of {len(current)}, since their turns were edited or extracted anew. "
            f"`memkiln diff {run.id}` lists them, and `memkiln rollback {run.id}` brings them back."
        )
    requests = {o.id: o for claim in outcome.case.requests for o in claim.observations}
    if all(mark.target in requests for mark in folded.new_marks if mark.target):
        for request in dict.fromkeys(mark.target for mark in folded.new_marks if mark.target):
            where = f"session {requests[request].session_id!r} of {user!r}"
            run.warn(f"A request to forget in {where} matches no memory so far. If it should, use `memkiln forget`.")


def _record_the_rest(db: Db, outcomes: list[_Outcome]) -> None:
    owners = [outcome.user_id for outcome in outcomes]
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


def _record_playbooks(db: Db, outcomes: list[_Outcome]) -> None:
    old = playbooks.of_users(db, [outcome.user_id for outcome in outcomes])
    known = {user_id: list(own) for user_id, own in groupby(old, key=lambda each: each.user_id)}
    new = [each for o in outcomes for each in contributions(o.case, o.folded.drafts, known.get(o.user_id, ()))]
    if set(old) != set(new):
        playbooks.replace(db, set(old) - set(new), set(new) - set(old))
        todo.add(db, [APP_OWNER], "publish")


def _unworded(outcome: _Outcome) -> Iterator[tuple[str, tuple[str, ...]]]:
    keyed = ((wording_key(draft.merged), draft.merged) for draft in outcome.folded.drafts if draft.merged)
    return ((key, group) for key, group in keyed if key not in outcome.case.history.wordings)

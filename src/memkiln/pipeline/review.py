"""What waits for an operator: held changes, quarantined instructions and playbooks to share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from memkiln.consolidation.fold import HELD
from memkiln.errors import UsageError
from memkiln.ledger import Db, Ledger, histories, memories
from memkiln.pipeline.operate import act
from memkiln.pipeline.report import RunReport
from memkiln.pipeline.snapshots import playbooks_to_share
from memkiln.schemas.history import Decision
from memkiln.schemas.playbook import SharedPlaybook
from memkiln.schemas.publication import APP_OWNER
from memkiln.settings import Settings


@dataclass(frozen=True)
class ReviewItem:
    id: str
    type: Literal["held", "quarantined", "playbook"]
    # Empty for a playbook, which is nobody's.
    user_id: str
    reason: str
    content: str
    quote: str
    session_id: str | None
    turn: int | None
    # What accepting it would retire.
    replaces: list[str]


def awaiting(settings: Settings, user: str | None = None) -> list[ReviewItem]:
    with Ledger(settings.paths).read() as db:
        reasons = memories.left_out(db, user, awaiting_review=True)
        waiting = [provenance.observation for provenance in histories.observations(db, ids=reasons)]
        retires = {d.target: d.retires for d in histories.decisions(db, "hold") if d.target in reasons}
        at_risk = histories.observations(db, ids={key for keys in retires.values() for key in keys})
        playbooks = [each for each in playbooks_to_share(db) if each.state == "awaiting" and user is None]
    contents = {each.observation.id: each.observation.content for each in at_risk}
    return [
        ReviewItem(
            id=o.id,
            type="held" if reasons[o.id] == HELD else "quarantined",
            user_id=o.user_id,
            reason=reasons[o.id],
            content=o.content,
            quote=o.quote,
            session_id=o.session_id,
            turn=o.turn,
            replaces=list(dict.fromkeys(contents[key] for key in retires.get(o.id, ()) if key in contents)),
        )
        for o in waiting
    ] + [_playbook_item(each) for each in playbooks]


def decide(settings: Settings, ids: Sequence[str], *, accept: bool) -> RunReport:
    """An id can be given by its start."""
    items = awaiting(settings)
    chosen = [_named(items, prefix) for prefix in ids]

    def record(db: Db, run_id: int) -> list[str]:
        action: Literal["accept", "reject"] = "accept" if accept else "reject"
        decisions = (Decision(user_id=item.user_id, run_id=run_id, action=action, target=item.id) for item in chosen)
        histories.add_decisions(db, decisions)
        return [item.user_id for item in chosen]

    return act(settings, "review", record, guarded=False)


def _playbook_item(playbook: SharedPlaybook) -> ReviewItem:
    memory = playbook.memory
    reason = (
        f"it would be shared with all users, and too few support it in these words (users with it: {playbook.users})"
    )
    return ReviewItem(memory.id, "playbook", APP_OWNER, reason, memory.content, "", None, None, [])


def _named(items: list[ReviewItem], prefix: str) -> ReviewItem:
    found = [item for item in items if item.id.startswith(prefix)]
    if len(found) != 1 or not prefix:
        raise UsageError(f"{len(found)} waiting items have an id that starts with {prefix!r}. See `memkiln review`.")
    return found[0]

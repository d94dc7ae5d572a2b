"""A playbook on its way from one user to all."""

from typing import Literal, NamedTuple

from memkiln.schemas.basics import Record, UtcTime
from memkiln.schemas.memory import Memory


class Playbook(Record):
    trigger: str
    steps: tuple[str, ...]

    @property
    def lines(self) -> tuple[str, ...]:
        return self.trigger, *self.steps


class Contribution(Record):
    """One user's playbook."""

    user_id: str
    key: str
    namespace: str | None
    since: UtcTime
    original: Playbook
    # A model has been asked to reword it. If it gave no `rewrite`, it found nothing general in it.
    asked: bool = False
    rewrite: Playbook | None = None
    # Code has found nothing personal in the rewrite.
    cleared: bool = False


class SharedPlaybook(NamedTuple):
    memory: Memory
    state: Literal["shared", "awaiting", "rejected"]
    # How many distinct users support it.
    users: int

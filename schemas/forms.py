"""The structured form of each kind of memory, as it stands in `data`."""

from typing import Literal

from memkiln.schemas.basics import Record


class Fact(Record):
    """Semantic: what is true of the subject."""

    attribute: str | None
    value: str | None


class Event(Record):
    """Episodic: what happened, the time as it was said, and the names involved."""

    event: str | None
    when: str | None
    involves: list[str]


class Procedure(Record):
    """Procedural: when it applies, if not always. A playbook has steps; a standing instruction has none."""

    trigger: str | None = None
    steps: list[str] = []


class Task(Record):
    """Working: what is pending, and the ISO date for which it is due."""

    task: str | None
    status: Literal["open", "done"]
    due: str | None

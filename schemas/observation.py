"""What was said, once code has checked it, and what failed the check."""

from pydantic import JsonValue

from memkiln.schemas.basics import USER, Kind, Origin, Precision, Record, Tense, UtcTime
from memkiln.schemas.topics import OTHER


class Observation(Record):
    """One statement from one place in one transcript, or from an operator. It is never edited."""

    # A digest of its owner, place, content and labels: the same statement gets the same id in any run.
    id: str
    user_id: str
    origin: Origin
    said_at: UtcTime

    session_id: str | None = None
    turn: int | None = None
    turn_digest: str | None = None
    # `quote` is the turn's text from `start` on.
    start: int = 0
    quote: str
    speaker: str | None = None
    namespace: str | None = None

    content: str
    kind: Kind = "semantic"
    topic: str = OTHER
    # "user" is whoever spoke. Else "assistant", a name ("Maria") or a relation in lower case ("sister").
    subject: str = USER
    attribute: str | None = None
    value: str | None = None
    entities: tuple[str, ...] = ()
    data: dict[str, JsonValue] = {}
    # Of the state, not the verb. A working observation in the past tense reports a task as done.
    tense: Tense = "current"
    # The start of the period that it is about. For a day or more, midnight UTC of the speaker's calendar date.
    occurred_at: UtcTime | None = None
    occurred_precision: Precision | None = None

    # A request to forget what `content` and the labels describe.
    forget: bool = False
    # The observations that an operator corrects or forgets.
    targets: tuple[str, ...] = ()
    # Why it waits for an operator's release.
    quarantine: str | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.quote)


class Rejection(Record):
    """A statement from the model that code refused. It is never published."""

    user_id: str
    session_id: str
    turn: int | None
    # A short fixed phrase with no transcript text in it, so that reports can count by it.
    reason: str
    detail: str = ""
    content: str
    quote: str

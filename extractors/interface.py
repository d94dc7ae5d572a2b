"""What the pipeline needs of an extractor, and what an extractor hands to grounding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from pydantic import JsonValue

from memkiln.llm.jobs import Job
from memkiln.schemas.basics import USER, Kind, Tense
from memkiln.schemas.observation import Observation, Rejection
from memkiln.schemas.transcript import StoredSession


class Piece(NamedTuple):
    """A stretch of one turn's text."""

    turn: int
    start: int
    end: int


@dataclass(frozen=True)
class Candidate:
    """A statement as the model reported it. Nothing in it is trusted yet."""

    turn: int
    quote: str
    content: str
    kind: Kind
    topic: str
    subject: str = USER
    attribute: str | None = None
    value: str | None = None
    entities: tuple[str, ...] = ()
    tense: Tense = "current"
    # The time phrase, as it was said.
    when: str | None = None
    forget: bool = False
    # A procedure's trigger and steps, or the fields of an operator's own memory type.
    data: dict[str, JsonValue] = field(default_factory=dict)


@dataclass
class Grounded:
    observations: list[Observation] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


class ExtractionJob(Job, Protocol):
    @property
    def session(self) -> StoredSession: ...

    @property
    def pieces(self) -> Sequence[Piece]:
        """The text that it reads, apart from context. The parts of a split job cover the same characters."""

    def parse(self, reply: str) -> Grounded: ...


class Extractor(Protocol):
    @property
    def prompt_version(self) -> str: ...

    def jobs(self, session: StoredSession, turns: Sequence[int]) -> Sequence[ExtractionJob]:
        """Jobs for these turns. A turn that is in no job's pieces has nothing to extract."""

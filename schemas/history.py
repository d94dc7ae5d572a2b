"""The inputs of the fold: everything recorded about one owner."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from memkiln.schemas.basics import Record
from memkiln.schemas.observation import Observation
from memkiln.schemas.transcript import StoredSession

Relation = Literal["same", "extends", "conflicts", "retracts", "unrelated"]
# For each subject and topic, by its first claim: how many of its claims have been compared, and their digest.
Checkpoint = dict[str, tuple[int, str]]


class Recorded(NamedTuple):
    observation: Observation
    run_id: int
    # Counts how often its session had been edited or extracted anew.
    generation: int = 0
    # The run that set out to extract its turn, if that run left the work to a later one.
    begun_in: int | None = None


class Link(NamedTuple):
    """A model's verdict on two claims, whose keys are in sorted order. It never says which one wins."""

    first: str
    second: str
    relation: Relation
    run_id: int = 0


class Decision(Record):
    """An act of an operator or a policy. It holds no text from a transcript.

    supersede  observations of a session's turns [start, end) from before `generation` are void
    mark       characters [start, end) of a turn are forgotten, and so is the observation `target`
    mention    those characters name something forgotten, so no quote or passage shows them
    hold, accept, reject, prune   of the observation, or the shared playbook, `target`
    rollback   the run `undone_run` is void; its requests to forget too, if `lifts_forgets`
    """

    user_id: str
    # For a mark or a mention, the run that brought the request to forget.
    run_id: int
    action: Literal["supersede", "mark", "mention", "hold", "accept", "reject", "prune", "rollback"]
    target: str | None = None
    session_id: str | None = None
    turn: int | None = None
    turn_digest: str | None = None
    start: int = 0
    end: int | None = None
    generation: int = 0
    # For a hold, the observations that `target` would retire.
    retires: tuple[str, ...] = ()
    undone_run: int | None = None
    lifts_forgets: bool = False


@dataclass
class History:
    user_id: str
    observations: list[Recorded] = field(default_factory=list)
    # The verdicts that found a relation. Most find none, so of those only the two keys are kept, joined.
    links: list[Link] = field(default_factory=list)
    unrelated: set[str] = field(default_factory=set)
    # Oldest first.
    decisions: list[Decision] = field(default_factory=list)
    # A model's wording of merged statements, by their key. None: its wording failed the check.
    wordings: dict[str, str | None] = field(default_factory=dict)
    # Needed only to find where a forgotten thing is mentioned.
    sessions: list[StoredSession] = field(default_factory=list)

"""Observations in their one total order, and the distinct claims that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from memkiln.consolidation.subjects import Subjects
from memkiln.schemas.basics import digest, period_end
from memkiln.schemas.observation import Observation
from memkiln.schemas.topics import Catalogue
from memkiln.text import denies, plain, stems, whole_stems

Mode = Literal["state", "past", "plan", "task", "done", "forget"]

# A calendar date is stored as midnight UTC, and ends this much later in the westernmost zone.
_ZONE_SLACK = timedelta(hours=12)


@dataclass(eq=False, slots=True)
class Claim:
    """What one or more observations say in the same words, with the same labels."""

    key: str
    subject: str
    text: str
    words: frozenset[str]
    mode: Mode
    value: frozenset[str]
    # It says that the value does not hold.
    denied: bool
    # Its attribute holds one value at a time.
    single: bool
    observations: list[Observation] = field(default_factory=list)

    @property
    def first(self) -> Observation:
        return self.observations[0]

    @property
    def slot(self) -> tuple[str, str, str | None, str | None]:
        first = self.observations[0]
        return self.subject, first.topic, first.attribute, first.namespace


def position(observation: Observation) -> datetime:
    """The last moment that it is surely about: "last year" reaches to December, and nothing past when it was said."""
    if observation.occurred_at is None or observation.occurred_precision is None or observation.origin == "operator":
        return observation.said_at
    end = period_end(observation.occurred_at, observation.occurred_precision)
    if observation.occurred_precision not in ("hour", "minute", "second"):
        end += _ZONE_SLACK
    return min(end, observation.said_at)


def said_order(observation: Observation) -> tuple[datetime, str, int, int, str]:
    return observation.said_at, observation.session_id or "", observation.turn or 0, observation.start, observation.id


def claims_in_order(
    observations: Sequence[Observation], subjects: Subjects, catalogue: Catalogue
) -> list[tuple[Observation, Claim]]:
    claims: dict[tuple[object, ...], Claim] = {}
    ordered = []
    for o in sorted(observations, key=lambda o: (position(o), said_order(o))):
        subject, text = subjects.of(o), plain(o.content)
        labels = o.kind, o.topic, o.attribute, o.value, o.tense, o.namespace, o.occurred_at, o.occurred_precision
        identity = (subject, text, *labels, o.forget, o.targets, o.origin == "assistant")
        if (claim := claims.get(identity)) is None:
            single = catalogue.holds_one(o.topic, o.attribute)
            denied = denies(o.content, o.value or "")
            claim = Claim(
                digest(*identity), subject, text, stems(o.content), _mode(o, single), _value(o), denied, single
            )
            claims[identity] = claim
        claim.observations.append(o)
        ordered.append((o, claim))
    return ordered


def _mode(observation: Observation, single: bool) -> Mode:
    if observation.forget:
        return "forget"
    if observation.kind == "working":
        return "done" if observation.tense == "past" else "task"
    if observation.tense == "planned":
        return "plan"
    return "past" if observation.tense == "past" or (observation.kind == "episodic" and not single) else "state"


def _value(observation: Observation) -> frozenset[str]:
    if not observation.value:
        return frozenset()
    # "Berlin, Germany" is Berlin.
    return whole_stems(observation.value.partition(", ")[0]) or frozenset([observation.value.casefold()])

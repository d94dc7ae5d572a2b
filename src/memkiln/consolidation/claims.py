"""Observations in their one total order, and the distinct claims that they make."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Literal

from memkiln.consolidation.subjects import Subjects
from memkiln.schemas.basics import period_end
from memkiln.schemas.observation import Observation
from memkiln.schemas.topics import Catalogue
from memkiln.text import denies, plain, stems, whole_stems

Mode = Literal["state", "past", "plan", "task", "done", "forget"]

# A calendar date is stored as midnight UTC, and ends this much later in the westernmost zone.
_ZONE_SLACK = timedelta(hours=12)
_NO_VALUE = frozenset[str]()


class Claim:
    """What one or more observations say in the same words, with the same labels."""

    def __init__(self, key: str, first: Observation, subject: str, text: str, catalogue: Catalogue) -> None:
        self.key, self.first, self.subject, self.text = key, first, subject, text
        self.observations: list[Observation] = []
        self.slot = subject, first.topic, first.attribute, first.namespace
        self.value = _value(first.value) if first.value else _NO_VALUE
        # Its attribute holds one value at a time.
        self.single = catalogue.holds_one(first.topic, first.attribute)
        self.mode = _mode(first, self.single)

    # The rest is needed only of a claim that meets another, which most of a large user's do not.

    @cached_property
    def words(self) -> frozenset[str]:
        return stems(self.first.content)

    @cached_property
    def denied(self) -> bool:
        """It says that the value does not hold."""
        return denies(self.first.content, self.first.value or "")

    @cached_property
    def period(self) -> tuple[datetime, datetime] | None:
        start, precision = self.first.occurred_at, self.first.occurred_precision
        return (start, period_end(start, precision)) if start and precision else None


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
    claims: dict[str, Claim] = {}
    ordered = []
    for o in sorted(observations, key=lambda o: (position(o), said_order(o))):
        subject, text = subjects.of(o), plain(o.content)
        when = o.occurred_at and (o.occurred_at.timestamp(), o.occurred_precision)
        labels = o.kind, o.topic, o.attribute, o.value, o.tense, o.namespace, when, o.forget, o.targets
        identity = ascii((subject, text, labels, o.origin == "assistant"))
        key = blake2b(identity.encode(), digest_size=8).hexdigest()
        if (claim := claims.get(key)) is None:
            claim = claims[key] = Claim(key, o, subject, text, catalogue)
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


@lru_cache(maxsize=4096)
def _value(value: str) -> frozenset[str]:
    # "Berlin, Germany" is Berlin.
    return whole_stems(value.partition(", ")[0]) or frozenset([value.casefold()])

"""Which labels are gold, and where in the transcripts each was said."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from memkiln.evaluation import wording
from memkiln.evaluation.scenarios import Fact, Scenario
from memkiln.schemas.basics import USER
from memkiln.schemas.transcript import StoredSession

Place = tuple[str, str | None, int | None]


@dataclass(frozen=True)
class Gold:
    """A fact, at one place where the user said it."""

    fact: Fact
    user_id: str
    session_id: str
    turn: int
    start: int
    said_at: datetime
    # The conversation up to and including the turn: what a pronoun can refer to.
    context: str
    # What the user is called.
    own_names: frozenset[str]

    @property
    def place(self) -> Place:
        return self.user_id, self.session_id, self.turn

    def overlaps(self, other: "Gold") -> bool:
        return self.start < other.start + len(other.fact.quote) and other.start < self.start + len(self.fact.quote)


def gold_facts(scenario: Scenario) -> list[Gold]:
    """In the order said. A quote that stands in several of the user's turns is gold in each."""
    found = [
        gold
        for fact in dict.fromkeys(scenario.facts)
        for gold in _places(fact, scenario)
        if not fact.trigger and _is_supported(gold)
    ]
    # "Forget that I play cello" holds the words of an earlier fact, and does not state it again.
    pleas = [gold for gold in found if gold.fact.forget]
    found = [
        gold
        for gold in found
        if gold.fact.forget or not any(plea.place == gold.place and plea.overlaps(gold) for plea in pleas)
    ]
    # Two labels can find one statement, when the quote of one is a part of the other's.
    found.sort(key=lambda gold: -len(gold.fact.quote))
    distinct: dict[object, Gold] = {}
    for gold in found:
        distinct.setdefault((gold.place, gold.fact.content), gold)
    return sorted(distinct.values(), key=lambda gold: (gold.said_at, gold.session_id, gold.turn, gold.start))


def not_gold(scenario: Scenario) -> list[tuple[Fact, str]]:
    """The labels that only a careless model would report, each with the reason."""
    return [(fact, reason) for fact in scenario.facts if (reason := _fault(fact, scenario))]


def _fault(fact: Fact, scenario: Scenario) -> str | None:
    if fact.trigger:
        return "it has a trigger"
    if not (places := list(_places(fact, scenario))):
        return "its quote is not in the user's words"
    return None if any(map(_is_supported, places)) else "its quote does not support it"


def _places(fact: Fact, scenario: Scenario) -> Iterator[Gold]:
    for session in scenario.sessions:
        for turn, message in enumerate(session.messages):
            if message.role == "user" and (start := message.content.find(fact.quote)) >= 0:
                yield Gold(
                    fact,
                    session.user_id,
                    session.session_id,
                    turn,
                    start,
                    session.said_at(turn),
                    _conversation(session, turn),
                    wording.senses(message.name, *_names(scenario)),
                )


def _conversation(session: StoredSession, turn: int) -> str:
    spoken = (message for message in session.messages[: turn + 1] if message.role in ("user", "assistant"))
    return "\n".join(message.content for message in spoken)


def _names(scenario: Scenario) -> list[str | None]:
    return [fact.value for fact in scenario.facts if fact.attribute == "name" and fact.subject == USER]


def _is_supported(gold: Gold) -> bool:
    fact = gold.fact
    if fact.supported is not None:
        return fact.supported
    claimed = wording.senses(fact.content) - gold.own_names - wording.senses(fact.subject)
    heard = wording.senses(gold.context)
    shared = claimed & wording.senses(fact.quote)
    value = wording.senses(fact.value) & claimed
    if claimed and (not shared or len(claimed & heard) < len(claimed) / 3):
        return False
    if value and not value & heard:
        return False
    if (wording.names_and_numbers(fact.content) & claimed) - heard - wording.MONTHS and not fact.when:
        return False
    if fact.forget or wording.is_negative(fact.content) == wording.is_negative(fact.quote):
        return True
    # One of the two has a negation. It may concern something else, but a negated claim needs one in the quote.
    return not wording.is_negative(fact.content) and not wording.denies(fact.quote, value or shared)

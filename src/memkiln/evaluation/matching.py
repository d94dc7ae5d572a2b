"""Whether a statement states a gold fact correctly. Pure functions: no model, no I/O."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from memkiln.evaluation import wording
from memkiln.evaluation.gold import Gold, Place
from memkiln.evaluation.wording import senses
from memkiln.schemas.basics import USER
from memkiln.schemas.observation import Observation

NO_SUCH_FACT = "no such fact in this turn"
_OTHER_RELATION = "the value in another relation"
_FLIPPED = "negation flipped"
_SAID_BY_BEING = ("role", "name", "age", "style")
_BE_OR_HAVE = frozenset(("is", "has", "es", "tiene", "ist", "hat"))
_SENTENCE_BREAK = re.compile(r"\w{3}[.!?]+\s+\S|[。！？]\S")
_DATE = re.compile(
    rf"(?:\d\w* (?:of )?)?(?:{wording.MONTH_NAMES})(?: \d\w*,?)*|\b\d{{4}}(?:-\d\d){{0,2}}\b", re.IGNORECASE
)
_ABOUT_THE_USER = re.compile(r"(?:I|(?:The )?[Uu]ser)\s|I['’]")


class Statement(Protocol):
    """An observation or a memory."""

    @property
    def content(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def tense(self) -> str: ...


@dataclass(frozen=True)
class Verdict:
    observation: Observation
    # The gold facts that it gets credit for. With none, `fault` says why.
    stated: tuple[Gold, ...]
    fault: str | None


def judge(observations: Sequence[Observation], golds: Sequence[Gold]) -> list[Verdict]:
    """Holds each observation against the gold facts of its own user, session and turn."""
    by_place: dict[Place, list[Gold]] = defaultdict(list)
    for gold in golds:
        by_place[gold.place].append(gold)
    credited: set[Gold] = set()
    verdicts = []
    for observation in sorted(observations, key=lambda each: (len(each.content), each.id)):
        nearby = by_place[observation.user_id, observation.session_id, observation.turn]
        faults = {gold: _observation_fault(observation, gold, nearby) for gold in nearby}
        # Of the facts that it states, one that has no credit yet comes first, then the one that it is most like.
        distances = {gold: len(senses(gold.fact.content) ^ senses(observation.content)) for gold in nearby}
        stated = sorted((gold for gold in nearby if not faults[gold]), key=lambda g: (g in credited, distances[g]))
        earned = tuple(gold for gold in stated if _one_statement(observation, stated[0], gold))
        credited.update(earned)
        closest = next((fault for fault in faults.values() if fault != NO_SUCH_FACT), NO_SUCH_FACT)
        verdicts.append(Verdict(observation, earned, None if earned else closest))
    return verdicts


def mismatch(statement: Statement, gold: Gold) -> str | None:
    """Why the statement does not say what the gold fact says, whatever else it says. None if it does."""
    faults = [_wording_fault(statement, gold, label) for label in (gold.fact.content, *gold.fact.also)]
    if None in faults:
        return _person_fault(statement, gold) or _tense_fault(statement, gold)
    return next((fault for fault in faults if fault != NO_SUCH_FACT), NO_SUCH_FACT)


def names(text: str, gold: Gold) -> bool:
    """The text has the fact's key words, whatever it says of them."""
    return any(_has_key_words(senses(text), gold, label) for label in _labels(gold))


def _observation_fault(observation: Observation, gold: Gold, nearby: Sequence[Gold]) -> str | None:
    if observation.forget and gold.fact.forget:
        # A request need only name its object.
        return None if names(f"{observation.content} {observation.value or ''}", gold) else NO_SUCH_FACT
    if fault := mismatch(observation, gold):
        return fault
    if observation.forget != gold.fact.forget:
        return "a request to forget taken for a fact, or the reverse"
    others = (other for other in nearby if other.fact.value != gold.fact.value)
    if any(mismatch(observation, other) == _FLIPPED for other in others):
        return "it also contradicts another fact"
    return _extra_fault(observation, gold, nearby)


def _one_statement(observation: Observation, first: Gold, other: Gold) -> bool:
    """One sentence can state a role and an employer. A copy of a turn does not earn every fact in it."""
    if first is other or first.overlaps(other):
        return True
    return first.fact.topic == other.fact.topic and not _SENTENCE_BREAK.search(observation.content)


def _labels(gold: Gold) -> tuple[str, ...]:
    return gold.fact.content, *gold.fact.also


def _vocabulary(gold: Gold) -> frozenset[str]:
    return senses(*_labels(gold), gold.fact.quote, gold.fact.value, gold.fact.subject, gold.fact.when)


def _key_words(gold: Gold, label: str) -> frozenset[str]:
    """The value, if this wording has it. Else all its words but the subject and the common verbs."""
    words = senses(label)
    # An added detail has the value of the fact that it extends, so that value is not its point.
    value = frozenset() if gold.fact.extends else senses(gold.fact.value)
    return value & words or words - senses(gold.fact.subject) - wording.RELATIONS or words


def _has_key_words(said: frozenset[str], gold: Gold, label: str) -> bool:
    keys = _key_words(gold, label)
    needed = len(keys) if len(keys) < 3 else len(keys) * (2 / 3 if gold.fact.value else 1 / 2)
    figures = {key for key in keys & senses(gold.fact.value) if not key.isalpha()}
    return bool(keys) and len(keys & said) >= needed and figures <= said


def _wording_fault(statement: Statement, gold: Gold, label: str) -> str | None:
    said, keys = senses(statement.content), _key_words(gold, label)
    if not _has_key_words(said, gold, label):
        return NO_SUCH_FACT
    if wording.denies(statement.content, keys) != wording.denies(label, keys):
        return _FLIPPED
    origins = ["from" in wording.words_before(each, keys)[-2:] for each in (statement.content, label, gold.fact.quote)]
    if origins == [True, False, False] and senses(label) & wording.RELATIONS:
        return _OTHER_RELATION
    vocabulary = _vocabulary(gold)
    about = senses(gold.fact.subject) | gold.own_names
    relation = (vocabulary | senses(gold.fact.attribute)) - keys - about - senses(gold.fact.when)
    if said & relation:
        return None
    if said - vocabulary - about:
        return _OTHER_RELATION
    # A denial of the thing, "quit coffee", needs no verb of its own.
    alone = not wording.is_negative(statement.content) and _needs_relation(gold, label, keys | about)
    return "the value alone" if alone else None


def _needs_relation(gold: Gold, label: str, known: frozenset[str]) -> bool:
    """A bare "is a nurse" or "has asthma" says it all, but "is Dutch" does not say "is learning Dutch"."""
    if gold.fact.attribute in _SAID_BY_BEING:
        return False
    opening = wording.words_before(label, _key_words(gold, label))
    relation = senses(" ".join(opening)) - known - (frozenset() if gold.fact.subject == USER else wording.KIN)
    is_adjective = len(relation) == 1 and senses(opening[-1]) == relation and not _BE_OR_HAVE.isdisjoint(opening)
    return bool(relation) and not (is_adjective and relation.isdisjoint(wording.RELATIONS | wording.KIN))


def _person_fault(statement: Statement, gold: Gold) -> str | None:
    fact, said = gold.fact, senses(statement.content)
    labelled = frozenset() if statement.subject == USER else senses(statement.subject) - gold.own_names
    if senses(fact.subject) - gold.own_names:
        people = wording.names_and_numbers(fact.content) - _key_words(gold, fact.content)
        known_as = senses(fact.subject) | (senses(*_labels(gold)) & (wording.KIN | people))
        right = said & known_as or (labelled & known_as and not _ABOUT_THE_USER.match(statement.content))
        return None if right else "wrong person"
    opening = frozenset(wording.ordered_senses(statement.content)[:1])
    others = (wording.KIN | wording.names_and_numbers(gold.context)) - gold.own_names
    return "wrong person" if ((opening | labelled) & others) - _vocabulary(gold) else None


def _tense_fault(statement: Statement, gold: Gold) -> str | None:
    fact, content = gold.fact, statement.content
    labels = " ".join((*_labels(gold), fact.quote))
    if fact.kind == "working":
        done = not wording.is_open_task(content) and (statement.tense == "past" or wording.is_past(content))
        right = done == (fact.tense == "past") or (not wording.is_open_task(labels) and content == fact.content)
    elif fact.tense == "planned":
        right = statement.tense == "planned" or wording.is_intent(content)
    elif fact.kind == "procedural":
        right = True
    elif fact.tense == "past" and fact.kind == "semantic":
        right = wording.is_past(content) or (statement.tense == "past" and not wording.is_past(labels))
    else:
        right = not any(marked(content) and not marked(labels) for marked in (wording.is_intent, wording.is_former))
    return None if right else "wrong tense"


def _extra_fault(statement: Statement, gold: Gold, nearby: Sequence[Gold]) -> str | None:
    fact, said = gold.fact, senses(statement.content)
    labelled = gold.own_names.union(senses(fact.topic, fact.attribute), *map(_vocabulary, nearby))
    unheard = said - labelled - senses(gold.context) - wording.LIKING
    if fact.when or fact.kind in ("episodic", "working"):
        # "Yesterday" may have been turned into a date.
        unheard -= senses(*_DATE.findall(statement.content))
    # A paraphrase may add a word to a long sentence that lacks nothing. An invention does more.
    allowed = int(len(said) > 4 and senses(fact.content) <= said)
    if len(unheard) > allowed or unheard & wording.names_and_numbers(statement.content):
        return "adds something that was not said"
    return "mostly other talk" if len(said - labelled) > max(3, len(said) / 2) else None

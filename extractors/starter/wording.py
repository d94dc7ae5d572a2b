"""From a labelled statement to a candidate: its kind, its tense and its words, which stay the speaker's own."""

import re

from memkiln import dates
from memkiln.extractors.interface import Candidate
from memkiln.extractors.starter.language import Language
from memkiln.extractors.starter.menu import Slot
from memkiln.extractors.starter.statements import Statement
from memkiln.schemas.basics import Kind, Tense
from memkiln.schemas.topics import Catalogue
from memkiln.schemas.transcript import StoredSession
from memkiln.text import stem


def candidate(
    session: StoredSession, statement: Statement, slot: Slot, value: str | None, catalogue: Catalogue
) -> Candidate:
    turn, start, end = statement.piece
    message, language, text = session.messages[turn], statement.language, statement.text
    quote = message.content[start:end]
    kind, tense = _kind_and_tense(statement, catalogue.holds_one(*slot))
    is_dated = kind in ("episodic", "working") or tense != "current" or language.find("happened", statement.predicate)
    when = dates.find_phrase(quote) if is_dated and not statement.forget else None
    # "Yesterday" would not stay true. The memory has the date instead.
    is_relative = when and dates.resolve(when, session.said_at(turn), tense=tense) and not dates.is_absolute(when)
    if when and is_relative and kind != "working" and not session.undated:
        text = _without(when, text)
    if value and catalogue.holds_one(*slot):
        text = _cut_after(value, text, language)
    if statement.is_phrase:
        slot, value, text = _named_for_forgetting(statement, slot)
    return Candidate(
        turn=turn,
        quote=quote,
        content=_content(statement, text, message.name),
        kind=kind,
        topic=slot.topic,
        subject=statement.subject,
        attribute=slot.attribute,
        value=value,
        entities=_names(statement.text, language),
        tense=tense,
        when=when,
        forget=statement.forget,
    )


def _without(when: str, text: str) -> str:
    """Unless that would leave a word such as "from" dangling."""
    rest = re.sub(rf",? {re.escape(when)}$", "", text, flags=re.I)
    return rest if stem(rest.rpartition(" ")[2]) else text


def _cut_after(value: str, text: str, language: Language) -> str:
    """A memory that a new value will replace must not take another fact with it."""
    head, found, rest = text.partition(value)
    more = language.find("afterthought", rest)
    return head + found + rest[: more.start()] if more else text


def _kind_and_tense(statement: Statement, holds_one: bool) -> tuple[Kind, Tense]:
    if statement.mood == "instruction":
        return "procedural", "current"
    if statement.mood != "fact":
        return "working", "past" if statement.mood == "done" else "current"
    language, predicate = statement.language, statement.predicate
    if language.find("former", predicate):
        return "semantic", "past"
    if language.find("planned", predicate):
        return "semantic" if holds_one else "episodic", "planned"
    if holds_one:
        # "I moved to Oslo" tells where I live now.
        return "semantic", "past" if language.find("ended", predicate) else "current"
    if language.find("happened", predicate) and not language.find("began", predicate):
        return "episodic", "past"
    return "episodic" if language.find("passing", predicate) else "semantic", "current"


def _named_for_forgetting(statement: Statement, labelled: Slot) -> tuple[Slot, str | None, str]:
    """ "Where I live" names an attribute. Any other phrase is itself the value, since a part of it would cover more."""
    language, text = statement.language, statement.text
    for name, attribute in language.table("attributes").items():
        if "asked" in attribute and language.compiled(f"(?:{attribute['asked']})$").search(text):
            return Slot(*name.split(".")), None, text
    return labelled, text, text


def _content(statement: Statement, text: str, speaker: str | None) -> str:
    language = statement.language
    is_retold = language.table("third_person") and statement.mood != "instruction" and not statement.is_phrase
    if is_retold:
        text = _retold(text, speaker, language)
    text = text[:1].upper() + text[1:]
    return f"{speaker}: {text}." if speaker and not (is_retold and text.startswith(speaker)) else f"{text}."


def _retold(text: str, speaker: str | None, language: Language) -> str:
    """ "I live with my son" becomes "Lives with their son", or "Ana lives with their son"."""
    if opening := language.opens("own_verb", text):
        verb = language.replaced("conjugation", opening["verb"])
        rest = language.replaced("third_person", text[opening.end() :])
        return f"{speaker or ''} {opening['adverbs']}{verb}{rest}".strip()
    if speaker and (owner := language.opens("possessive", text)):
        return f"{speaker}'s{language.replaced('third_person', text[owner.end() :])}"
    return language.replaced("third_person", text)


def _names(text: str, language: Language) -> tuple[str, ...]:
    found = (
        name[0] for name in language.all("entity", text) if name.start() and not dates.find_phrase(f"on {name[0]}")
    )
    return tuple(dict.fromkeys(found))

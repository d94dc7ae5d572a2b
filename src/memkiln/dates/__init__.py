"""Time phrases, resolved against the moment they were said and never against the clock."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from memkiln.dates import elsewhere
from memkiln.dates.grammar import Phrase, best_phrase
from memkiln.dates.period import Parts, Period, calendar_day, holding, moved, place
from memkiln.schemas.basics import Tense

__all__ = ["Period", "find_period", "find_phrase", "is_absolute", "resolve"]

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?", re.ASCII)
_LOOKS_AHEAD = re.compile(
    r"\b(?:will|going to|planning|planned for|upcoming|scheduled|due|do (?:i|we) have|am i)\b", re.IGNORECASE
)
_FAR_APART = (datetime(2001, 2, 6, tzinfo=UTC), datetime(2042, 9, 20, tzinfo=UTC))
_LONGEST_PHRASE = 200


def resolve(phrase: str, said_at: datetime, *, tense: Tense = "current") -> Period | None:
    """The time that the phrase names. None if it is vague ("recently"), recurs or can be read two ways.

    `said_at` is in the speaker's zone. Only a plan puts a bare "on Monday" in the future.
    """
    phrase = phrase.strip()[:_LONGEST_PHRASE]
    # A date that no calendar has, such as 30 February, names no time.
    with suppress(ValueError, OverflowError):
        if stamp := _TIMESTAMP.fullmatch(phrase):
            moment = datetime.fromisoformat(phrase)
            moment = moment if moment.tzinfo else moment.replace(tzinfo=said_at.tzinfo)
            return holding(moment, "second" if stamp["seconds"] else "minute")
        found = best_phrase(phrase, guarded=False)
        # A year or a number reads the same in every language, and the words around it may say more.
        if (found is None or (found.parts and found.symbols[-1] in "YN")) and elsewhere.may_be_foreign(phrase):
            foreign = elsewhere.parse(phrase, said_at.replace(tzinfo=None), tense)
            year = found and found.parts and found.parts.year
            if found is None or (foreign and year in (None, foreign.start.year)):
                return foreign
        return _period(found, said_at, tense) if found else None
    return None


def is_absolute(phrase: str) -> bool:
    """Whether it names the same time whenever it is said."""
    first, second = (resolve(phrase, said_at) for said_at in _FAR_APART)
    return first is not None and first == second


def find_phrase(text: str) -> str | None:
    """The first time phrase in a sentence, as it was written."""
    found = best_phrase(text, guarded=True)
    return text[found.start : found.end] if found else None


def find_period(question: str, now: datetime) -> Period | None:
    """The time that a question asks about. "Since March" lasts until now; "before March" is no period."""
    found = best_phrase(question, guarded=True)
    if found is None or found.symbols[0] in "<>":
        return None
    looks_ahead = _LOOKS_AHEAD.search(question) or (found.parts and found.parts.shift and found.parts.shift[0] > 0)
    with suppress(ValueError, OverflowError):
        period = _period(found, now, "planned" if looks_ahead else "past")
        return period.through(calendar_day(now)) if period and found.symbols[0] == "s" else period
    return None


def _period(found: Phrase, said_at: datetime, tense: Tense) -> Period | None:
    if found.parts is None:
        return None
    lead = found.symbols[0]
    # "I did it in two weeks" is a duration, and "I am here until May" does not say since when.
    is_duration = (
        lead == "I" and tense == "past" and found.parts.shift and not found.parts.aligned and found.parts.shift[0] > 0
    )
    # "Before 2015" is any time but 2015, though a plan is due then.
    is_open = lead in "<>" and not found.offset and tense != "planned"
    if is_duration or is_open or (lead == "u" and tense == "current"):
        return None
    period = place(found.parts, said_at, "past" if lead == "s" else tense)
    return _offset(period, found) if period and found.offset else period


def _offset(period: Period, found: Phrase) -> Period | None:
    """Moves it, as in "two days before Christmas" or "the Friday after 3 May"."""
    *count, unit, side = found.offset
    sign = -1 if side.symbol == "<" else 1
    edge = period.start if sign < 0 else moved(period.end, -1, "day")
    if unit.symbol != "U":
        return place(Parts(weekday=unit.value, weekend=unit.symbol == "K", step=sign), edge, "current")
    if unit.value == "week" and sign > 0 and not count:
        return Period(period.end, "week")
    return holding(moved(edge, sign * int(count[0].value or 1 if count else 1), unit.value), unit.value)

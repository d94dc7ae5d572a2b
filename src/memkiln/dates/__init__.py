"""Time phrases, resolved against the moment they were said and never against the clock."""

import re
from datetime import UTC, datetime, timedelta

from memkiln.dates.period import Period
from memkiln.schemas.basics import Tense

__all__ = ["Period", "find_period", "find_phrase", "is_absolute", "resolve"]


def resolve(phrase: str, said_at: datetime, *, tense: Tense = "current") -> Period | None:
    if "yesterday" in phrase.lower():
        return Period(datetime(said_at.year, said_at.month, said_at.day, tzinfo=UTC) - timedelta(1), "day")
    year = re.search(r"\b(?:19|20)\d\d\b", phrase)
    return Period(datetime(int(year[0]), 1, 1, tzinfo=UTC), "year") if year else None


def is_absolute(phrase: str) -> bool:
    return re.search(r"\d{4}", phrase) is not None


def find_phrase(text: str) -> str | None:
    found = re.search(r"\byesterday\b|\bin (?:19|20)\d\d\b", text, re.I)
    return found[0] if found else None


def find_period(question: str, now: datetime) -> Period | None:
    return resolve(find_phrase(question) or "", now, tense="past")

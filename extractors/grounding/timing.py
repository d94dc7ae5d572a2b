"""The time that a statement is about, worked out in code from the words that were said."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from memkiln import dates
from memkiln.extractors.grounding.spans import find
from memkiln.extractors.interface import Candidate
from memkiln.schemas.basics import Precision, Tense
from memkiln.schemas.transcript import StoredSession
from memkiln.settings import Settings

_YEAR = re.compile(r"\d\d\d\d")
_FORMATS = {"year": "%Y", "season": "%Y", "month": "%B %Y", "week": "%B %Y"}


class Timing(NamedTuple):
    tense: Tense
    phrase: str | None = None
    start: datetime | None = None
    precision: Precision | None = None


def spelled_date(session: StoredSession, candidate: Candidate, time: Timing, settings: Settings) -> str:
    """The date that the quote gives, in words. A model may have worked it out, yet not have named the phrase."""
    if time.phrase is None and _YEAR.search(candidate.content):
        time = timing(session, replace(candidate, kind="episodic"), settings)
    return time.start.strftime(_FORMATS.get(time.precision or "", "%A, %B %d, %Y, %m")) if time.start else ""


def timing(session: StoredSession, candidate: Candidate, settings: Settings) -> Timing:
    phrase = candidate.when
    if phrase and not find(session.messages[candidate.turn].content, phrase):
        phrase = None
    if phrase is None and candidate.kind == "episodic":
        phrase = dates.find_phrase(candidate.quote)
    if phrase is None or (session.undated and not dates.is_absolute(phrase)):
        return Timing(candidate.tense, phrase)
    said_at = session.said_at(candidate.turn)
    # A zone also tells the hemisphere, which an offset does not.
    if (zone := settings.timezone) and said_at.utcoffset() in (timedelta(0), said_at.astimezone(zone).utcoffset()):
        said_at = said_at.astimezone(zone)
    # "On Friday" lies ahead for an open task.
    is_due = candidate.kind == "working" and candidate.tense != "past"
    period = dates.resolve(phrase, said_at, tense="planned" if is_due else candidate.tense)
    if period is None:
        return Timing(candidate.tense, phrase)
    if period.precision in ("hour", "minute", "second"):
        is_ahead = period.start > said_at
    else:
        is_ahead = period.start.date() > said_at.date()
    is_planned = is_ahead and candidate.kind != "working" and not session.undated
    return Timing("planned" if is_planned else candidate.tense, phrase, period.start, period.precision)

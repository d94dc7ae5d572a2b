"""The time that a statement is about, worked out in code from the words that were said."""

from datetime import datetime, timedelta
from typing import NamedTuple

from memkiln import dates
from memkiln.extractors.grounding.spans import find
from memkiln.extractors.interface import Candidate
from memkiln.schemas.basics import Precision, Tense
from memkiln.schemas.transcript import StoredSession
from memkiln.settings import Settings


class Timing(NamedTuple):
    tense: Tense
    phrase: str | None = None
    start: datetime | None = None
    precision: Precision | None = None

    @property
    def spelled(self) -> str:
        formats = {"year": "%Y", "season": "%Y", "month": "%B %Y", "week": "%B %Y"}
        return self.start.strftime(formats.get(self.precision or "", "%A, %B %d, %Y, %m")) if self.start else ""


def timing(session: StoredSession, candidate: Candidate, settings: Settings) -> Timing:
    phrase = candidate.when
    if phrase and not find(session.messages[candidate.turn].content, phrase):
        phrase = None
    if phrase is None and candidate.kind == "episodic":
        phrase = dates.find_phrase(candidate.quote)
    if phrase is None or (session.undated and not dates.is_absolute(phrase)):
        return Timing(candidate.tense, phrase)
    said_at = session.said_at(candidate.turn)
    if settings.timezone and said_at.utcoffset() == timedelta(0):
        said_at = said_at.astimezone(settings.timezone)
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

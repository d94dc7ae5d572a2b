"""A stretch of time, as exact as the words that named it."""

from datetime import datetime
from typing import NamedTuple

from memkiln.schemas.basics import Precision, period_end


class Period(NamedTuple):
    """For a day or more, `start` is midnight UTC of the speaker's calendar date."""

    start: datetime
    precision: Precision

    @property
    def end(self) -> datetime:
        return period_end(self.start, self.precision)

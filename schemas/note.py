"""The parts of a session's running summary."""

from memkiln.schemas.basics import Record


class Point(Record):
    """One thing that happened in one turn."""

    turn: int
    quote: str
    text: str

"""Puts one transcript together from model calls, most of which resend what came before."""

from collections import Counter

from memkiln.readers.turns import is_speech
from memkiln.schemas.transcript import Message

Said = tuple[str, str]


def speech(turns: list[Message]) -> list[Said]:
    return [(turn.role, turn.content.strip()) for turn in turns if is_speech(turn)]


class History:
    """Repeats are found by position, never by text alone: a person can say "yes" twice."""

    def __init__(self) -> None:
        self.turns: list[Message] = []
        self.said: list[Said] = []
        self._places: list[int] = []

    def overlap(self, sent: list[Said], exchange: int | None = None) -> tuple[int, int]:
        """How much of the speech sent is known, and where in `said` that ends.

        `exchange` is where in `said` the exchange at hand began, if this call is known to belong to it.
        """
        for size in range(min(len(sent), len(self.said)), 0, -1):
            if self.said[-size] == sent[0] and self.said[-size:] == sent[:size]:
                return size, len(self.said)
        # A retry, an edit, or a history that leaves some turns out.
        at = 0 if len(sent) > 1 and self.said[:1] == sent[:1] else exchange
        if at is None:
            return 0, len(self.said)
        size = 0
        for place in range(at, len(self.said)):
            if size < len(sent) and self.said[place] == sent[size]:
                size, at = size + 1, place + 1
        return size, at if size else len(self.said)

    def add(self, sent: list[Message], reply: list[Message], exchange: int | None = None) -> None:
        spoken = speech(sent)
        size, end = self.overlap(spoken, exchange)
        places = [place for place, turn in enumerate(sent) if is_speech(turn)]
        fresh = sent[places[size - 1] + 1 :] if size else sent
        # What followed the known part last time: tool turns come again, and one call can be logged twice.
        after = Counter(map(_identity, self.turns[self._places[end - 1] + 1 if end else 0 :]))
        for turn in [*fresh, *reply]:
            if after[_identity(turn)] > 0:
                after[_identity(turn)] -= 1
            elif turn.role != "system" or not self.said:
                if is_speech(turn):
                    after.clear()
                    self.said += speech([turn])
                    self._places.append(len(self.turns))
                self.turns.append(turn)


def _identity(turn: Message) -> Said:
    return turn.role, turn.content.strip()

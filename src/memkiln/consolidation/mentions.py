"""Where a forgotten thing is named, whether or not a memory came of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from memkiln.consolidation.claims import said_order
from memkiln.consolidation.forgetting import telling_spans
from memkiln.schemas.history import Decision
from memkiln.schemas.observation import Observation
from memkiln.schemas.transcript import StoredSession
from memkiln.text import stems


class _Speech(NamedTuple):
    place: tuple[datetime, str, int]
    by_user: bool
    turn_digest: str | None
    start: int
    text: str


class Mentions:
    def __init__(self, sessions: list[StoredSession], observations: Iterable[Observation]) -> None:
        self._speech = [*_turns(sessions), *_quotes_of_dropped_turns(sessions, observations)]
        self._by_word: dict[str, set[int]] = defaultdict(set)
        for number, speech in enumerate(self._speech):
            for word in stems(speech.text):
                self._by_word[word].add(number)

    def of(self, named: Observation, request: Observation, run_id: int) -> Iterator[Decision]:
        """Where the user named it before the request, or the assistant ever did."""
        if not (wanted := stems(named.value or named.content)):
            return
        for number in sorted(set.intersection(*(self._by_word[word] for word in wanted))):
            speech = self._speech[number]
            if not speech.by_user or speech.place <= said_order(request)[:3]:
                for start, end in telling_spans(speech.text, wanted, wanted):
                    yield Decision(
                        user_id=request.user_id,
                        run_id=run_id,
                        action="mention",
                        session_id=speech.place[1],
                        turn=speech.place[2],
                        turn_digest=speech.turn_digest,
                        start=speech.start + start,
                        end=speech.start + end,
                    )


def _turns(sessions: list[StoredSession]) -> Iterator[_Speech]:
    for session in sessions:
        for turn, (message, said_at) in enumerate(zip(session.messages, session.times(), strict=True)):
            if message.role in ("user", "assistant") and message.content:
                place = said_at, session.session_id, turn
                yield _Speech(place, message.role == "user", session.turn_digest(turn), 0, message.content)


def _quotes_of_dropped_turns(sessions: list[StoredSession], observations: Iterable[Observation]) -> Iterator[_Speech]:
    dropped: dict[str | None, int] = {session.session_id: session.dropped_turns for session in sessions}
    for o in observations:
        if (o.turn or 0) < dropped.get(o.session_id, 0):
            yield _Speech(said_order(o)[:3], o.origin == "user", o.turn_digest, o.start, o.quote)

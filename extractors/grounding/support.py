"""Whether a span supports a statement."""

from memkiln.extractors.interface import Candidate, Piece
from memkiln.schemas.basics import ASSISTANT
from memkiln.schemas.topics import Catalogue
from memkiln.schemas.transcript import StoredSession
from memkiln.text import stems


class Refused(Exception):
    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


def supported(session: StoredSession, candidate: Candidate, span: Piece, catalogue: Catalogue) -> Candidate:
    message = session.messages[span.turn]
    if message.role != "user" and (message.role != "assistant" or candidate.subject != ASSISTANT):
        raise Refused("not the user's words")
    if not stems(candidate.content) & stems(message.content):
        raise Refused("quote does not support it")
    return candidate

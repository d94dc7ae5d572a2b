"""Short ways to build a session and to ground one statement in it."""

from memkiln.extractors.grounding import ground
from memkiln.extractors.interface import Candidate
from memkiln.schemas.transcript import Message, StoredSession
from memkiln.settings import Settings

SETTINGS = Settings(model="any")


def session(*turns, **fields):
    """A plain string is a user's turn."""
    messages = [Message(role="user", content=turn) if isinstance(turn, str) else turn for turn in turns]
    known = {"user_id": "ana", "session_id": "s1", "started_at": "2025-03-10T09:00:00Z"}
    return StoredSession(messages=messages, **known | fields)


def assistant(text):
    return Message(role="assistant", content=text)


def tool_call(name, text):
    return Message(role="tool", name=name, content=text, tool_call=True)


def grounded(talk, content, settings=SETTINGS, **labels):
    """By default the quote is all of the last turn."""
    talk = session(talk) if isinstance(talk, str) else talk
    last = {"turn": len(talk.messages) - 1, "quote": talk.messages[-1].content, "kind": "semantic", "topic": "other"}
    return ground(talk, [Candidate(content=content, **last | labels)], settings)


def reason(talk, content, **labels):
    """Why it was refused; None if it was accepted."""
    result = grounded(talk, content, **labels)
    (outcome,) = result.observations + result.rejections
    return getattr(outcome, "reason", None)


def observed(talk, content, **labels):
    result = grounded(talk, content, **labels)
    assert not result.rejections
    return result.observations[0]

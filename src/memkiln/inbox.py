"""Turns that agents record, waiting for the next run: one file a call."""

import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from memkiln.home import Home, write_atomically
from memkiln.privacy.redaction import Redactor
from memkiln.schemas.basics import Record, digest
from memkiln.schemas.transcript import Message, Session
from memkiln.settings import Settings

_ROLES = {
    "user": "user",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}


class _Call(Record):
    """What a file holds. Its name is the receipt."""

    user_id: str
    session_id: str
    namespace: str | None
    recorded_ns: int
    messages: list[Message]


@dataclass(frozen=True)
class Entry:
    path: Path
    user_id: str
    session_id: str
    namespace: str | None
    messages: list[Message]
    # Equal for a call and its retries.
    receipt: str


@dataclass(frozen=True)
class Unreadable:
    path: Path
    message: str


def record(
    settings: Settings,
    user_id: str,
    session_id: str,
    messages: Iterable[Any],
    *,
    key: str | None = None,
    namespace: str | None = None,
) -> None:
    now = datetime.now().astimezone()
    turns = [m if isinstance(m, Message) else Message.model_validate(m) for m in messages]
    turns = [turn.model_copy(update={"timestamp": turn.timestamp or now}) for turn in turns]
    path = settings.paths.inbox / f"{digest(user_id, session_id, key or uuid.uuid4().hex, length=32)}.json"
    if not path.exists():
        turns = Redactor(settings).session(Session(messages=turns)).messages
        call = _Call(
            user_id=user_id, session_id=session_id, namespace=namespace, recorded_ns=time.time_ns(), messages=turns
        )
        settings.paths.create()
        write_atomically(path, call.model_dump_json().encode())


def pending(home: Home) -> Iterator[Entry | Unreadable]:
    calls = [(_Call.model_validate_json(path.read_bytes()), path) for path in home.inbox.glob("*.json")]
    for call, path in sorted(calls, key=lambda pair: pair[0].recorded_ns):
        yield Entry(path, call.user_id, call.session_id, call.namespace, call.messages, path.stem)

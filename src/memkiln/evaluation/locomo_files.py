"""LoCoMo's files: one conversation to a file, or a list with the sessions under `conversation`."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memkiln.errors import UsageError
from memkiln.schemas.transcript import Message, StoredSession

Turn = tuple[str | None, int | None]
# The fifth category has no answer in the dialogue, so no evidence to recall.
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Item:
    user_id: str
    question: str
    answer: str
    category: str
    evidence: frozenset[Turn]


@dataclass(frozen=True)
class Conversation:
    """Both speakers' turns belong to one user, and carry their speaker's name."""

    user_id: str
    sessions: list[StoredSession]
    items: list[Item]


def read_conversations(path: Path) -> list[Conversation]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    found = {conversation.user_id: conversation for file in files for conversation in _read_file(file)}
    if not found:
        raise UsageError(f"{path} holds no LoCoMo conversation. Name a JSON file of LoCoMo, or a folder of them.")
    return list(found.values())


def select(conversations: list[Conversation], ids: Sequence[str], sessions: int | None) -> list[Conversation]:
    """With `sessions`, only each one's first sessions, and the questions whose evidence is all in them."""
    known = [conversation.user_id for conversation in conversations]
    if unknown := [name for name in ids if name not in known]:
        raise UsageError(f"There is no conversation {unknown[0]}. There are: {', '.join(known)}.")
    return [_opening(each, sessions) for each in conversations if not ids or each.user_id in ids]


def _opening(conversation: Conversation, count: int | None) -> Conversation:
    sessions = conversation.sessions[:count]
    kept = {session.session_id for session in sessions}
    items = [item for item in conversation.items if all(session in kept for session, _ in item.evidence)]
    return Conversation(conversation.user_id, sessions, items)


def _read_file(path: Path) -> list[Conversation]:
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict):
            return [_conversation(path.stem, data)]
        return [_conversation(f"{path.stem}-{number}", entry) for number, entry in enumerate(data, 1)]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Name a LoCoMo file, or a folder of them.") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UsageError(
            f"{path} is not in a LoCoMo form. It needs session_N, session_N_date_time and qa, "
            "or a list of entries with conversation and qa."
        ) from None


def _conversation(name: str, data: dict[str, Any]) -> Conversation:
    user_id, talk = str(data.get("sample_id", name)), data.get("conversation", data)
    keys = sorted((key for key in talk if re.fullmatch(r"session_\d+", key)), key=lambda key: int(key[8:]))
    if not keys:
        raise LookupError
    sessions = [
        StoredSession(
            user_id=user_id,
            session_id=key,
            started_at=datetime.strptime(talk[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC),
            messages=[Message(role="user", name=turn["speaker"], content=turn["text"]) for turn in talk[key]],
        )
        for key in keys
    ]
    places = {turn["dia_id"]: (key, index) for key in keys for index, turn in enumerate(talk[key])}
    items = []
    for entry in data["qa"]:
        # Some entries hold several ids in one string, and a few name turns that do not exist.
        cited = re.findall(r"D\d+:\d+", json.dumps(entry.get("evidence")))
        evidence = frozenset(places[turn] for turn in cited if turn in places)
        if evidence and (category := CATEGORIES.get(int(entry["category"]))):
            items.append(Item(user_id, entry["question"], str(entry["answer"]), category, evidence))
    return Conversation(user_id, sessions, items)

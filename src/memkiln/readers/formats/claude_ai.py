"""Claude.ai's data export."""

import re
from collections.abc import Iterator

from memkiln.readers.branches import active_branch
from memkiln.readers.document import Document, Format
from memkiln.readers.envelope import first_time
from memkiln.readers.fields import Fields
from memkiln.readers.turns import role_name, turns
from memkiln.schemas.transcript import Message, Session

_PLACEHOLDER = re.compile(r"(?:```\n)?This block is not supported[^\n]*(?:\n```)?\n?")


def recognises(document: Document) -> bool:
    return any(record.has("chat_messages") for record in document.objects)


def read(document: Document) -> Iterator[Session]:
    return document.each_object(lambda record: _session(record, document))


def _session(record: Fields, document: Document) -> Session:
    messages: list[Message] = []
    for item in _branch(record, document):
        content = item.array("content") or _PLACEHOLDER.sub("", item.text("text", "content"))
        time = document.time_if_readable(item.get("created_at"))
        messages += turns(Fields({"role": role_name(item), "content": content}), time)
    return Session(
        user_id=record.child("account").id("uuid"),
        session_id=record.id("uuid"),
        started_at=document.time_if_readable(record.get("created_at")) or first_time(messages),
        messages=messages,
    )


def _branch(record: Fields, document: Document) -> list[Fields]:
    items = {item.id("uuid") or str(place): item for place, item in enumerate(record.children("chat_messages"))}
    # Edits of a first prompt that got no reply have only the root as their parent.
    unanswered = all(item.id("parent_message_uuid") and role_name(item) == "human" for item in items.values())
    if not unanswered and not any(item.id("parent_message_uuid") in items for item in items.values()):
        return list(items.values())
    # A message from before links were recorded follows the one above it.
    above = dict(zip(items, [None, *items], strict=False))
    parents = {id: item.id("parent_message_uuid") or above[id] for id, item in items.items()}
    current = record.id("current_leaf_message_uuid")
    branch = active_branch(parents, current, lambda id: document.time_if_readable(items[id].get("created_at")))
    return [items[id] for id in branch]


FORMAT = Format("Claude.ai export", recognises, read)

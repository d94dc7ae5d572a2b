"""Google ADK's sessions, in camel case or snake case."""

from collections.abc import Iterator
from datetime import datetime

from memkiln.readers import injected
from memkiln.readers.document import Document, Format
from memkiln.readers.envelope import first_time
from memkiln.readers.fields import Fields
from memkiln.readers.turns import is_speech, turns
from memkiln.schemas.transcript import Message, Session

_PLACEHOLDERS = ("Uploaded file:", "[Uploaded Artifact:")


def recognises(document: Document) -> bool:
    return any(
        _is_event(record)
        or any(event.text("author") for event in record.children("events")[:5])
        or (record.has("events") and record.has("app_name"))
        for record in document.objects
    )


def read(document: Document) -> Iterator[Session]:
    # A captured stream is events alone.
    stream: list[Fields] = []

    def session(record: Fields) -> Session | None:
        if record.has("events"):
            return _session(record, record.children("events"), document)
        stream.append(record)
        return None

    yield from document.each_object(session)
    yield _session(Fields(None), stream, document)


def _is_event(record: Fields) -> bool:
    return bool(record.text("author")) and record.has("invocation_id")


def _session(record: Fields, events: list[Fields], document: Document) -> Session:
    messages: list[Message] = []
    # Per speaker, where its stream of fragments stands in `messages` until the whole event comes.
    unfinished: dict[tuple[str | None, str, str], int] = {}
    for event in _without_rewinds(events):
        partial = event.flag("partial") or event.child("options").flag("partial")
        for turn in _turns(event, document.time_if_readable(event.get("timestamp"))):
            speaker = (event.id("invocation_id"), event.text("author"), turn.role)
            place = unfinished.get(speaker) if is_speech(turn) else None
            if place is not None and partial:
                messages[place] = messages[place].model_copy(update={"content": messages[place].content + turn.content})
            elif place is not None:
                messages[unfinished.pop(speaker)] = turn
            elif is_speech(turn) or not partial:
                if partial:
                    unfinished[speaker] = len(messages)
                messages.append(turn)
    return Session(
        user_id=record.id("user_id"),
        session_id=record.id("id", "session_id"),
        started_at=first_time(messages) or document.time_if_readable(record.get("last_update_time")),
        namespace=record.id("app_name"),
        messages=messages,
    )


def _without_rewinds(events: list[Fields]) -> list[Fields]:
    """From the end, as ADK does: a rewind can itself be rewound."""
    first = {event.id("invocation_id"): place for place, event in reversed(list(enumerate(events)))}
    kept, seen = [], set()
    place = len(events) - 1
    while place >= 0:
        event = events[place]
        if target := event.child("actions").id("rewind_before_invocation_id"):
            place = min(place, first.get(target, place))
        elif event.flag("partial") or not event.id("id") or (event.id("id"), str(event.get("content"))) not in seen:
            seen.add((event.id("id"), str(event.get("content"))))
            kept.append(event)
        place -= 1
    return kept[::-1]


def _turns(event: Fields, time: datetime | None) -> list[Message]:
    """The speaker is the author: an agent's function responses have the role `user`."""
    author, content = event.text("author"), event.child("content")
    human = author.strip().lower() == "user"
    name = None if human else author
    found = turns(
        Fields({"content": content.array("parts"), "name": name}), time, "user" if human else "assistant", _typed
    )
    if not human and content.text("role") == "user":
        found = [turn for turn in found if turn.role == "tool"]
    if not any(map(is_speech, found)):
        found += turns(event.child("input_transcription"), time, "user")
        found += turns(event.child("output_transcription"), time, "assistant")
    return found


def _typed(text: str) -> str:
    return "" if text.lstrip().startswith(_PLACEHOLDERS) else injected.human_words(text)


FORMAT = Format("Google ADK", recognises, read)

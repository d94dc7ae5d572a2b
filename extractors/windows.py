"""Which text the model reads, in windows that fit it, and how a turn is written into a prompt."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from memkiln.extractors.interface import Piece
from memkiln.extractors.sentences import sentence_starts
from memkiln.schemas.transcript import Message, StoredSession

CONTEXT_TURNS = 4
CONTEXT_CHARS = 300
# Agents write far more than users do, and little of it is worth remembering.
REPLY_CHARS = 900
STEP_CHARS = 200
STEPS_AT_EACH_END = 8
SMALLEST_CUT = 200
_NAME_CHARS = 80
_LINE_OVERHEAD = 16

_CODE_BLOCK = re.compile(r"```.*?```", re.S)
# What JSON leaves as it is, yet ends a line, or opens a chat template's control token on some servers.
_UNSAFE = re.compile(r"\x85|\u2028|\u2029|<(?=[|｜]|/?s>|\w+_of_turn>|</?SYS>)|\[(?=/?(?:INST|SYSTEM_PROMPT)\])")
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def windows(session: StoredSession, turns: Sequence[int], limit: int) -> list[tuple[Piece, ...]]:
    if not any(message.role == "user" and message.content.strip() for message in session.messages):
        return []
    packed: list[list[Piece]] = []
    room = 0
    for turn in _worth_reading(session, turns):
        for piece in _cut(session, turn, limit):
            size = len(_shown(session, piece, limit)) + _LINE_OVERHEAD
            if size > room or piece.start:
                packed.append([])
                room = limit
            packed[-1].append(piece)
            room -= size
    return [tuple(window) for window in packed]


def halves(session: StoredSession, pieces: tuple[Piece, ...]) -> list[tuple[Piece, ...]]:
    if len(pieces) > 1:
        return [pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]]
    turn, start, end = pieces[0]
    if session.messages[turn].role != "user" or end - start < SMALLEST_CUT:
        return []
    middle = _cut_point(session.messages[turn].content, start, start + (end - start) * 2 // 3)
    return [(Piece(turn, start, middle),), (Piece(turn, middle, end),)]


def new_lines(session: StoredSession, pieces: Sequence[Piece], limit: int) -> str:
    return "\n".join(_line(session, piece.turn, _shown(session, piece, limit)) for piece in pieces)


def context_lines(session: StoredSession, first: Piece, limit: int) -> str:
    """The last few spoken turns before a window, then the sentences that lead up to a cut."""
    messages = session.messages
    earlier = sorted(islice(spoken_before(messages, first.turn), CONTEXT_TURNS - bool(first.start)))
    room = min(CONTEXT_CHARS, limit // CONTEXT_TURNS)
    lines = [_line(session, turn, shortened(messages[turn].content, room)) for turn in earlier]
    if first.start:
        text = messages[first.turn].content
        starts = sentence_starts(text)
        earliest = max(first.start - min(2 * CONTEXT_CHARS, limit), 0)
        start = starts[bisect_left(starts, earliest)]
        lines.append(_line(session, first.turn, text[start if start < first.start else earliest : first.start]))
    return "\n".join(lines)


def spoken_before(messages: Sequence[Message], turn: int) -> Iterator[int]:
    """The nearest first."""
    return (earlier for earlier in range(turn - 1, -1, -1) if is_speech(messages[earlier]))


def is_speech(message: Message) -> bool:
    return message.role in ("user", "assistant") and bool(message.content.strip())


def is_tool_call(message: Message) -> bool:
    return message.role == "tool" and message.tool_call


def _worth_reading(session: StoredSession, turns: Sequence[int]) -> Iterator[int]:
    """All that users said, and both ends of each stretch of the agent's work."""
    messages = session.messages
    evidence = [turn for turn in sorted(set(turns)) if is_speech(messages[turn]) or is_tool_call(messages[turn])]
    for by_user, group in groupby(evidence, key=lambda turn: messages[turn].role == "user"):
        run = list(group)
        if not by_user:
            del run[STEPS_AT_EACH_END:-STEPS_AT_EACH_END]
        yield from run


def _cut(session: StoredSession, turn: int, limit: int) -> Iterator[Piece]:
    message = session.messages[turn]
    start = 0
    while message.role == "user" and len(message.content) - start > limit:
        end = _cut_point(message.content, start, start + limit)
        yield Piece(turn, start, end)
        start = end
    yield Piece(turn, start, len(message.content))


def _cut_point(text: str, start: int, latest: int) -> int:
    """The last sentence end, else the last space, that leaves a piece of a useful size."""
    starts = sentence_starts(text)
    choices = (starts[bisect_right(starts, latest) - 1], text.rfind(" ", start, latest) + 1)
    return next((choice for choice in choices if choice > start + (latest - start) // 3), latest)


def _shown(session: StoredSession, piece: Piece, limit: int) -> str:
    message = session.messages[piece.turn]
    if message.role == "user":
        return message.content[piece.start : piece.end]
    following = session.messages[piece.turn + 1 : piece.turn + 2]
    if message.role == "tool" or any(map(is_tool_call, following)):
        return shortened(message.content, STEP_CHARS)
    return shortened(_CODE_BLOCK.sub("…", message.content), min(REPLY_CHARS, limit))


def shortened(text: str, room: int) -> str:
    """Both ends: an answer opens a turn, and a question to the user closes it."""
    return text if len(text) <= room else f"{text[: room * 3 // 5]} … {text[-(room * 2 // 5 - 3) :]}"


def _line(session: StoredSession, turn: int, text: str) -> str:
    message = session.messages[turn]
    role = "tool call" if message.role == "tool" else message.role
    name = [message.name[:_NAME_CHARS]] if message.name else []
    line = _compact_json([turn, role, *name, text])
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)

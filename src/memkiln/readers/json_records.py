"""Streams the records of JSON, JSON Lines or concatenated JSON, with line numbers, and goes on past a broken one."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from memkiln.readers import limits
from memkiln.readers.fields import Fields, key
from memkiln.readers.results import BadFile

_CHUNK = 1 << 20
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = r"//[^\n]*+|/\*(?s:.{0,2000}?)\*/"
_GAP = re.compile(rf"(?:[\s,\ufeff\x00\x1a\x1e]++|{_COMMENT}|(?:#|```)[^\n]*+)*+")
_TOKEN = re.compile(rf"{_STRING}?|[\[\]{{}}]|\n[ \t]*+(?=[\[{{])")
_LAX = re.compile(rf"({_STRING})|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[\]}}])")
_LINE_END = re.compile(r"[ \t]*(?:\n|\Z)")
_ARRAY_LINES = re.compile(r"\[[^\n]*\][ \t]*\n\s*\[")
_WRAPPERS = ("conversations", "sessions", "threads", "chats", "transcripts", "data", "items", "results", "spans")
_WRAPPER = re.compile(
    rf'(\{{(?:\s*{_STRING}\s*:\s*(?:{_STRING}|[\w.+-]+)\s*,)*\s*"(?:{"|".join(_WRAPPERS)})"\s*:\s*)\['
)
_CONVERSATION = ("messages", "mapping", "chat_messages", "events", "conversations", "values", "attributes")
_decoder = json.JSONDecoder(strict=False)


class Record(NamedTuple):
    line: int
    value: Any


class Broken(NamedTuple):
    line: int
    message: str
    half_written: bool = False


def scan(text: TextIO) -> Iterator[Record | Broken]:
    """Each top-level value. The file's outer array, or a wrapper's list of conversations, gives its items."""
    scanner = _Scanner(text)
    if scanner.peek() == "[" and not _ARRAY_LINES.match(scanner.buffer, scanner.at):
        yield from scanner.items()
    elif not scanner.ended and (wrapper := _WRAPPER.match(scanner.buffer, scanner.at)):
        yield from scanner.wrapped(wrapper)
    while scanner.peek():
        yield from scanner.record()


def _unwrapped(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value if value and Fields(value[0]).has(*_CONVERSATION) else [value]
    for name, inner in value.items() if isinstance(value, dict) else ():
        if isinstance(inner, list) and inner and key(name) in _WRAPPERS and Fields(inner[0]).has(*_CONVERSATION):
            return [_inherit(value, item) for item in inner]
    return [value]


def _inherit(wrapper: dict[str, Any], item: Any) -> Any:
    shared = {name: value for name, value in wrapper.items() if key(name) in ("userid", "namespace")}
    return shared | item if shared and isinstance(item, dict) else item


class _Scanner:
    def __init__(self, text: TextIO) -> None:
        self.text = text
        self.buffer = ""
        self.at = 0
        self.line = 1
        self.ended = False
        # The line break and indentation before the record at hand, if it starts a line.
        self.margin: str | None = "\n"
        self._read_more()

    def peek(self) -> str:
        """Moves to the next value and gives its first character; nothing at the end."""
        while True:
            end = gap.end() if (gap := _GAP.match(self.buffer, self.at)) else self.at
            if end < len(self.buffer) - 1 or not self._read_more():
                break
        if (start := self.buffer.rfind("\n", self.at, end)) >= 0:
            self.margin = self.buffer[start:end]
        self._advance(end)
        return self.buffer[end : end + 1]

    def items(self) -> Iterator[Record | Broken]:
        self.at += 1
        self.margin = None
        while (first := self.peek()) not in ("]", ""):
            yield from self.record(in_array=True)
        self.at += len(first)
        if not first:
            yield Broken(self.line, "The file ends before its list does, so it was cut short. Get a whole copy.")

    def wrapped(self, wrapper: re.Match[str]) -> Iterator[Record | Broken]:
        """Streams `{"conversations": [...]}`. Its first item tells it from one long conversation of that shape."""
        opening = self.buffer[wrapper.end() : wrapper.end() + 20_000]
        if not any(f'"{name}"' in opening for name in _CONVERSATION):
            return
        try:
            outer = _decoder.decode(wrapper[1] + "0}")
        except ValueError:
            return
        self._advance(wrapper.end(1))
        for item in self.items():
            yield Record(item.line, _inherit(outer, item.value)) if isinstance(item, Record) else item
        if self.peek():
            self.buffer, self.at = "{" + self.buffer[self.at :], 0
            yield from (item for item in self.record() if isinstance(item, Broken))

    def record(self, in_array: bool = False) -> Iterator[Record | Broken]:
        found = self._decode(in_array)
        self.margin = None
        if isinstance(found, Broken):
            yield found
        else:
            yield from (Record(found.line, value) for value in _unwrapped(found.value))

    def _decode(self, in_array: bool) -> Record | Broken:
        line = self.line
        while True:
            try:
                value, end = _decoder.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self.buffer) - 16 or error.msg.startswith("Unterminated")
                if cut_off and self._read_more():
                    continue
                return self._recover(self.buffer.count("\n", self.at, error.pos), in_array)
            except (RecursionError, ValueError):
                self._advance(self._extent()[0])
                return Broken(line, "The record is nested too deeply, or holds too long a number. Remove it.")
            # A line such as `null` is a record; one that only starts like a value is broken.
            if not isinstance(value, dict | list) and not in_array and not _LINE_END.match(self.buffer, end):
                return self._recover(0, in_array)
            self._advance(end)
            return Record(line, value)

    def _recover(self, lines_in: int, in_array: bool) -> Record | Broken:
        """Takes a record that has only comments or trailing commas wrong with it; steps over any other."""
        line = self.line
        end, closed = self._extent()
        source = self.buffer[self.at : end]
        self._advance(end)
        if closed:
            try:
                return Record(line, _decoder.decode(_LAX.sub(lambda match: match[1] or "", source)))
            except (ValueError, RecursionError):
                pass
        elif end == len(self.buffer) and source[0] in "{[" and "\n" not in source and not in_array:
            return Broken(line, "The last line is half written. It will be read once it is whole.", True)
        line += min(lines_in, source.rstrip().count("\n"))
        return Broken(line, "This is not valid JSON, so the record was skipped. Correct it, or remove it.")

    def _extent(self) -> tuple[int, bool]:
        """Where a broken record ends: at its closing bracket, or where a line starts as it did."""
        if self.buffer[self.at] not in "{[":
            return self._stray_end(), False
        while True:
            depth = 0
            for token in _TOKEN.finditer(self.buffer, self.at):
                depth += (token[0] in "{[") - (token[0] in "}]")
                if depth == 0:
                    return token.end(), True
                if token[0] == self.margin:
                    return token.start(), False
                if depth > 100_000:
                    raise BadFile(f"The JSON at line {self.line} is nested far too deeply. It is no transcript.")
            if not self._read_more():
                return len(self.buffer), False

    def _stray_end(self) -> int:
        """In a file of one line, the next record starts at a brace; elsewhere on the next line."""
        end = self._line_end()
        brace = self.buffer.find("{", self.at + 1, end) if self.margin is None else -1
        return brace if brace > 0 else end

    def _line_end(self) -> int:
        while (end := self.buffer.find("\n", self.at)) < 0:
            if not self._read_more():
                return len(self.buffer)
        return end

    def _advance(self, end: int) -> None:
        self.line += self.buffer.count("\n", self.at, end)
        self.at = end

    def _read_more(self) -> bool:
        """Drops what was read, and at least doubles the rest."""
        if self.ended:
            return False
        held = len(self.buffer) - self.at
        if held >= limits.RECORD_CHARS:
            raise BadFile(f"The record at line {self.line} is over {limits.RECORD_CHARS:,} characters. Split it.")
        wanted = min(max(_CHUNK, held), limits.RECORD_CHARS - held)
        more = self.text.read(wanted)
        self.ended = len(more) < wanted
        if more:
            self.buffer, self.at = self.buffer[self.at :] + more, 0
        return bool(more)

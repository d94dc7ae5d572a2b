"""One short call for each statement, all with the same prefix, which the server computes once."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import RootModel

from memkiln.errors import UsageError
from memkiln.extractors.grounding import ground
from memkiln.extractors.interface import Grounded, Piece
from memkiln.extractors.starter import language, wording
from memkiln.extractors.starter.menu import DISCARDS, Labels, reply_schema
from memkiln.extractors.starter.statements import Statement, statements
from memkiln.llm.jobs import InvalidReply, Prompt
from memkiln.llm.schema import parse_reply
from memkiln.prompts import Messages, Template
from memkiln.schemas.basics import digest
from memkiln.schemas.transcript import StoredSession
from memkiln.settings import Settings

_OUTPUT_TOKENS = 96
# Without these brackets no text can spell a chat template's control token.
_BRACKETS = re.compile(r"[<>\[\]]")
_Reply = RootModel[dict[str, str]]


class StarterExtractor:
    def __init__(self, settings: Settings) -> None:
        if settings.memory_types:
            raise UsageError(
                "The starter profile cannot fill memory_types. Name a stronger model with MEMKILN_MODEL, "
                "or set MEMKILN_PROFILE=full."
            )
        self.settings, self.catalogue = settings, settings.catalogue
        self.labels = Labels(self.catalogue, settings.excluded_topics)
        self._template = Template("starter", settings.prompts_dir)
        self._prefix: Messages = (("system", self._template.block("system", added=self.labels.added)),)
        for line in self._template.block("examples").splitlines():
            self._prefix += self._exchange(line)
        self.prompt_version = digest(self._template.version, self._prefix, language.sources(), length=8)

    def __reduce__(self) -> tuple[type[Self], tuple[Settings]]:
        return type(self), (self.settings,)

    def jobs(self, session: StoredSession, turns: Sequence[int]) -> list["StatementJob"]:
        return [StatementJob(self, session, statement) for statement in statements(session, set(turns))]

    def messages(self, text: str) -> Messages:
        return *self._prefix, self._question(_BRACKETS.sub(" ", text))[0]

    def _question(self, text: str) -> Messages:
        return (("user", self._template.block("user", statement=text)),)

    def _exchange(self, example: str) -> Messages:
        parts = [part.strip() for part in example.split("|")]
        if len(parts) != 3:
            raise UsageError(f"In starter.j2, write the example {example!r} as `statement | label | value`.")
        reply = json.dumps({parts[1]: parts[2]}, ensure_ascii=False, separators=(",", ":"))
        return *self._question(parts[0]), ("assistant", reply)


@dataclass(frozen=True, eq=False)
class StatementJob:
    extractor: StarterExtractor
    session: StoredSession
    statement: Statement

    @property
    def pieces(self) -> tuple[Piece]:
        return (self.statement.piece,)

    @cached_property
    def menu(self) -> dict[str, tuple[str, ...]]:
        return self.extractor.labels.menu(self.statement)

    @cached_property
    def prompt(self) -> Prompt:
        statement = self.statement
        # Shown "my brother works at Acme", a small model labels the brother and misses the work.
        text = statement.of_them if statement.of_them and not statement.is_about_a_pet else statement.text
        messages = self.extractor.messages(text)
        return Prompt("extract", self.session.user_id, messages, reply_schema(self.menu), _OUTPUT_TOKENS)

    def parse(self, reply: str) -> Grounded:
        chosen = [(label, value) for label, value in parse_reply(_Reply, reply).root.items() if label in self.menu]
        if not chosen:
            raise InvalidReply(f"its key must be one of: {', '.join(self.menu)}")
        label, value = chosen[0]
        if label in DISCARDS:
            return Grounded()
        extractor, values = self.extractor, self.menu[label]
        # A server that does not enforce the schema may let the model write a value of its own.
        said = values[0] if len(values) == 1 else value if value in values else None
        slot = extractor.labels.slots[label]
        candidate = wording.candidate(self.session, self.statement, slot, said, extractor.catalogue)
        return ground(self.session, [candidate], extractor.settings, self.pieces)

    def split(self) -> list[Self]:
        return []

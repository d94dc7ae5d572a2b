"""Asks a model to word merged statements as one, and checks that its wording says no more and no less."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from memkiln.consolidation.drafts import wording_key
from memkiln.llm.jobs import InvalidReply, Prompt
from memkiln.llm.schema import parse_reply, reply_schema
from memkiln.prompts import Template
from memkiln.schemas.basics import Record
from memkiln.text import clauses, content_words, estimate_tokens, negation_at, stems

GROUPS_PER_CALL = 16
_JOINING_WORDS = stems("called named both plus well whose including")
# The share of each statement's words that the wording must keep.
_MIN_KEPT = 0.6


class _Wording(Record):
    group: int
    content: str


class _Reply(Record):
    merged: list[_Wording]


@dataclass(frozen=True)
class MergeJob:
    user_id: str
    template: Template
    groups: Sequence[tuple[str, ...]]

    @cached_property
    def prompt(self) -> Prompt:
        groups = [json.dumps(group, ensure_ascii=False) for group in self.groups]
        room = 100 + sum(30 + 2 * estimate_tokens(group) for group in groups)
        return Prompt("merge", self.user_id, self.template.messages(groups=groups), reply_schema(_Reply), room)

    def parse(self, reply: str) -> dict[str, str | None]:
        """Wordings by key. One that fails the check is None, and the statements stay joined."""
        worded = {wording.group: " ".join(wording.content.split()) for wording in parse_reply(_Reply, reply).merged}
        if worded.keys() != set(range(1, len(self.groups) + 1)):
            raise InvalidReply(f"it must have one wording for each group from 1 to {len(self.groups)}")
        return {
            wording_key(group): worded[number] if is_faithful(worded[number], group) else None
            for number, group in enumerate(self.groups, 1)
        }

    def split(self) -> Sequence[Self]:
        half = len(self.groups) // 2
        return [replace(self, groups=part) for part in (self.groups[:half], self.groups[half:]) if half]


def merge_jobs(user_id: str, groups: Sequence[tuple[str, ...]], template: Template) -> Iterator[MergeJob]:
    for start in range(0, len(groups), GROUPS_PER_CALL):
        yield MergeJob(user_id, template, groups[start : start + GROUPS_PER_CALL])


def is_faithful(wording: str, statements: Sequence[str]) -> bool:
    said, words = " ".join(statements), stems(wording)
    return (
        words <= stems(said) | _JOINING_WORDS
        and all(names_and_numbers(text) <= words for text in statements)
        and all(len(stems(text) & words) >= _MIN_KEPT * len(stems(text)) for text in statements)
        and _negated_words(wording) == set().union(*map(_negated_words, statements))
    )


def names_and_numbers(text: str) -> set[str]:
    firsts = {word: text[word.start] for word in content_words(text)}
    return {word.stem for word, first in firsts.items() if first.isdigit() or (first.isupper() and word.start)}


def _negated_words(text: str) -> set[str]:
    parts = (text[start:end] for start, end in clauses(text))
    return {word for part in parts if (at := negation_at(part)) is not None for word in stems(part[at:])}

"""Asks a model how pairs of one owner's claims relate, many to a call."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from memkiln.consolidation.case import Case, Pair, pair_key
from memkiln.consolidation.claims import Claim
from memkiln.llm.jobs import InvalidReply, Prompt
from memkiln.llm.schema import parse_reply, reply_schema
from memkiln.prompts import Template
from memkiln.schemas.basics import USER, Record
from memkiln.schemas.history import Checkpoint, Link, Relation

PAIRS_PER_CALL = 48


class _Verdict(Record):
    pair: int
    relation: Literal["same", "extends", "conflicts", "retracts"]


class _Reply(Record):
    related: list[_Verdict]


@dataclass(frozen=True)
class _Question:
    key: tuple[str, str]
    # Each statement as the model sees it.
    shown: tuple[str, str]
    forgets: bool


@dataclass(frozen=True)
class CompareJob:
    user_id: str
    template: Template
    questions: Sequence[_Question]

    @cached_property
    def prompt(self) -> Prompt:
        statements = dict.fromkeys(shown for question in self.questions for shown in question.shown)
        labels = {shown: f"s{number}" for number, shown in enumerate(statements, 1)}
        pairs = [(labels[question.shown[0]], labels[question.shown[1]]) for question in self.questions]
        messages = self.template.messages(statements={label: shown for shown, label in labels.items()}, pairs=pairs)
        return Prompt("compare", self.user_id, messages, reply_schema(_Reply), 100 + 20 * len(pairs))

    def parse(self, reply: str) -> list[Link]:
        relations: dict[int, Relation] = {}
        for verdict in parse_reply(_Reply, reply).related:
            if not 1 <= verdict.pair <= len(self.questions):
                raise InvalidReply(f"there is no pair {verdict.pair}; they run from 1 to {len(self.questions)}")
            if relations.setdefault(verdict.pair, verdict.relation) != verdict.relation:
                raise InvalidReply(f"pair {verdict.pair} has two different relations")
        links = []
        for number, question in enumerate(self.questions, 1):
            relation = relations.get(number, "unrelated")
            if question.forgets and relation == "same":
                relation = "retracts"
            # Only a request to forget retracts, and it does nothing else.
            links.append(Link(*question.key, relation if (relation == "retracts") == question.forgets else "unrelated"))
        return links

    def split(self) -> Sequence[Self]:
        half = len(self.questions) // 2
        return [replace(self, questions=part) for part in (self.questions[:half], self.questions[half:]) if half]


def compare_jobs(case: Case, compared: Checkpoint, template: Template) -> Iterator[CompareJob]:
    # Pairs about one subject and topic share statements, which a call then lists once.
    pairs = sorted(case.unjudged_pairs(compared), key=lambda pair: pair[0].slot[:2])
    for start in range(0, len(pairs), PAIRS_PER_CALL):
        questions = [_question(pair) for pair in pairs[start : start + PAIRS_PER_CALL]]
        yield CompareJob(case.history.user_id, template, questions)


def _question(pair: Pair) -> _Question:
    return _Question(pair_key(pair), (_shown(pair[1]), _shown(pair[0])), pair[0].mode == "forget")


def _shown(claim: Claim) -> str:
    """JSON, so that no statement can pose as another line."""
    observation = claim.first
    notes = [] if claim.mode == "state" else [claim.mode.upper() if claim.mode == "forget" else claim.mode]
    if observation.occurred_at:
        notes.append(str(observation.occurred_at.date()))
    if claim.subject != USER and claim.subject not in claim.text:
        notes.append(f"about {claim.subject}")
    return json.dumps([observation.content, *notes], ensure_ascii=False)

"""Brings a model's labels to the conventions of an observation."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

from memkiln.extractors.grounding.lexicon import RELATIONS
from memkiln.extractors.interface import Candidate
from memkiln.schemas.basics import ASSISTANT, USER
from memkiln.schemas.topics import OTHER, Catalogue

_SELF = {"", "user", "i", "me", "myself", "self", "speaker", "we", "yo", "ich", "je", "eu", "io", "я", "我", "私"}
_SELF |= {"usuario", "usuaria", "usuário", "nutzer", "benutzer", "utilisateur", "utente", "用户", "ユーザー"}
_OWNER = re.compile(r"^(?:(?:the )?(?:user|speaker)(?:['’]s |\.|_)|(?:my|our|their|his|her|the) )", re.I)
_NOTHING = {"", "null", "none", "n/a"}


def snake_case(label: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()))


def normalised(candidate: Candidate, catalogue: Catalogue) -> Candidate:
    topic = _known(candidate.topic, catalogue.topics) or OTHER
    attribute = (_given(candidate.attribute) or "").rpartition(".")[2]
    if attribute:
        attribute = _known(attribute, catalogue.topics[topic].attributes) or snake_case(attribute)
    labels: dict[str, Any] = {
        "content": " ".join(candidate.content.split()),
        "topic": topic,
        "subject": _subject(candidate.subject),
        "attribute": attribute or None,
        "value": _given(candidate.value),
        "entities": tuple(dict.fromkeys(filter(None, map(_given, candidate.entities)))),
        "when": _given(candidate.when),
    }
    return candidate if labels.items() <= vars(candidate).items() else replace(candidate, **labels)


def is_excluded(candidate: Candidate, excluded: Collection[str], catalogue: Catalogue) -> bool:
    """By its topic, or by an attribute that only excluded topics declare: an allergy filed under diet is health."""
    attribute = snake_case(candidate.attribute or "")
    declaring = [topic for topic in catalogue.topics if catalogue.declares(topic, attribute)]
    return bool(_known(candidate.topic, excluded) or (declaring and all(_known(name, excluded) for name in declaring)))


def _known(label: str, names: Collection[str]) -> str | None:
    """The name that the label spells, in any case, or in the plural."""
    if label in names:
        return label
    spelled = snake_case(label)
    return next((name for name in names if snake_case(name) in (spelled, spelled.removesuffix("s"))), None)


def _given(label: str | None) -> str | None:
    if label is None:
        return None
    label = " ".join(label.split())
    return None if label.lower() in _NOTHING else label


@lru_cache(maxsize=256)
def _subject(label: str) -> str:
    subject = _OWNER.sub("", _given(label) or "")
    lowered = subject.lower()
    if lowered in _SELF:
        return USER
    if lowered == ASSISTANT or lowered in RELATIONS:
        return lowered
    relation, _, name = subject.partition(" ")
    return name if relation.lower().strip(",") in RELATIONS and name[:1].isupper() else subject

"""The labels and values that the model may choose from for one statement."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from memkiln.extractors.starter.statements import Statement
from memkiln.schemas.topics import DEFAULT_TOPICS, OTHER, Catalogue
from memkiln.text import negation_at, stem

# A small model picks a name for what it sees far more reliably than it picks "none".
DISCARDS = ("chat", "feeling", "request", "trivia")
# Offered as labels, these topics draw statements that have nothing to do with them. Their attributes cover them.
_CATCH_ALLS = ("language", "preference", OTHER)
_LONGEST_VALUE = 3
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:['./-][^\W\u3040-\u9fff]+)*[+#%]*")


class Slot(NamedTuple):
    topic: str
    attribute: str | None = None

    def __str__(self) -> str:
        return f"{self.topic}.{self.attribute}"


# Plain words for what the catalogue calls otherwise, and for the things that have no topic of their own.
_PLAIN_LABELS = {
    "job": Slot("work", "role"),
    "diet": Slot("diet", "style"),
    "food": Slot("diet", "likes"),
    "pet": Slot("pet", "animal"),
    "hobby": Slot("hobby", "interest"),
    "likes": Slot("preference", "likes"),
    "trait": Slot(OTHER),
    "fact": Slot(OTHER),
    "event": Slot(OTHER),
}
# Where the words fit an attribute, what else they may mean. Any other label would only hide the change.
_RIVALS = {
    "city": ("trip",),
    "employer": ("trip", "education", "hobby"),
    "job": ("trait", "relative", "hobby", "sport", "condition", "education"),
    "name": ("trait",),
}
_USUAL = Catalogue(topics=DEFAULT_TOPICS)


class Labels:
    """One word for each declared attribute and each topic."""

    def __init__(self, catalogue: Catalogue, excluded: Sequence[str]) -> None:
        self._catalogue = catalogue
        slots = [Slot(name, attribute) for name, topic in catalogue.topics.items() for attribute in topic.attributes]
        slots = [slot for slot in slots if slot not in _PLAIN_LABELS.values()]
        # An excluded topic is offered too: code can drop only what the model labels with it.
        topics = {name: Slot(name) for name in (*catalogue.topics, *excluded) if name not in _CATCH_ALLS}
        uses = Counter([*(slot.attribute for slot in slots), *topics, *_PLAIN_LABELS, *DISCARDS])
        named = {(s.attribute if s.attribute and uses[s.attribute] == 1 else "_".join(map(str, s))): s for s in slots}
        self.slots = named | topics | _PLAIN_LABELS

    @cached_property
    def added(self) -> dict[str, str]:
        """The labels that an operator added, each with its topic's description."""
        topics = self._catalogue.topics
        return {
            label: topics[slot.topic].description if slot.topic in topics else ""
            for label, slot in self.slots.items()
            if slot.topic not in _USUAL.topics or (slot.attribute and not _USUAL.declares(*slot))
        }

    def menu(self, statement: Statement) -> dict[str, tuple[str, ...]]:
        """Each label with its possible values, which are all the speaker's words."""
        phrases = _phrases(statement.of_them or statement.text)
        if statement.mood != "fact":
            return {"instruction" if statement.mood == "instruction" else "task": phrases}
        discards = {label: phrases for label in DISCARDS if not statement.forget and _fits(statement, label)}
        if statement.about and statement.about.is_pet:
            return {"pet": (statement.about.name or statement.about.relation,)} | discards
        cued = {label: values for label, slot in self.slots.items() if (values := _cued_values(statement, slot))}
        if cued and cued.keys().isdisjoint(_RIVALS):
            discards = {}
        if cued:
            others = [*(rival for label in cued for rival in _RIVALS.get(label, ())), *self.added]
        else:
            others = [label for label, slot in self.slots.items() if _is_open(statement, slot)]
        return cued | {label: phrases for label in others if label in self.slots} | discards


def _is_open(statement: Statement, slot: Slot) -> bool:
    """A wrong label that holds one value would retire a true memory, so for those the model's word is not enough."""
    fits = _fits(statement, slot.topic) and _fits(statement, str(slot))
    return fits and slot.topic not in ("instruction", "task") and not _USUAL.holds_one(*slot)


def _fits(statement: Statement, name: str) -> bool:
    needs = statement.language.table("needs").get(name)
    return needs is None or statement.language.compiled(needs).search(statement.text) is not None


def reply_schema(menu: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    """`{"city": "Oslo"}`: on a CPU each token of a reply costs as much as two of a prompt."""
    lists = {values: f"values{number}" for number, values in enumerate(dict.fromkeys(menu.values()))}
    choices = [
        {
            "type": "object",
            "properties": {label: {"$ref": f"#/$defs/{lists[values]}"}},
            "required": [label],
            "additionalProperties": False,
        }
        for label, values in menu.items()
    ]
    return {"anyOf": choices, "$defs": {name: {"enum": list(values)} for values, name in lists.items()}}


def _cued_values(statement: Statement, slot: Slot) -> tuple[str, ...]:
    language = statement.language
    attributes = language.table("attributes")
    cue = attributes.get(str(slot), {}).get("cue")
    # A cue may be the name of another attribute, whose cue it shares.
    cue = attributes[cue]["cue"] if cue in attributes else cue
    found = language.compiled(cue).search(statement.predicate) if cue else None
    return (found[found.lastindex or 0],) if found else ()


def _phrases(text: str) -> tuple[str, ...]:
    """Runs of a few words that begin and end with one that means something."""
    words = list(_WORD.finditer(text))
    runs = (
        text[first.start() : last.end()]
        for place, first in enumerate(words)
        for last in words[place : place + _LONGEST_VALUE]
        if stem(first[0]) and stem(last[0]) and negation_at(first[0]) is None
    )
    return tuple(dict.fromkeys(runs)) or (text,)

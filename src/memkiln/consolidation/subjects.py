"""Who a statement is about. "My sister" and "Maria" are one subject once the user says so."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from memkiln.schemas.basics import ASSISTANT, USER
from memkiln.schemas.observation import Observation
from memkiln.text import plain

_MY = r"(?i:my|our|mi|minha|meu|mon|ma|meine?[nmr]?|mia|mio)"
_RELATION = r"(?P<relation>[^\W\d_]+(?: [a-z-]+)?)"
_NAME = r"(?P<name>[A-ZÀ-Þ][^\W\d_]+)\b(?!['’]s)"
_INTRODUCTIONS = [
    re.compile(rf"\b{_MY} {_RELATION}(?:['’]s name is| is called| is named| se llama| s'appelle| heißt) {_NAME}"),
    re.compile(rf"\b{_MY} {_RELATION},? {_NAME}"),
    re.compile(rf"\b{_NAME}(?:,| is| es| ist| est| é) {_MY} {_RELATION}\b(?!['’]s)"),
]
_POSSESSIVE = re.compile(rf"\b{_MY} ")
_plain = lru_cache(maxsize=4096)(plain)


class Subjects:
    def __init__(self, user_id: str, observations: Sequence[Observation]) -> None:
        speakers = {_plain(o.speaker) for o in observations if o.speaker and o.origin == "user"}
        # An owner's only named speaker is the owner.
        self._own_names = {_plain(user_id), *(speakers if len(speakers) == 1 else ())}
        self._people = speakers | self._own_names
        self._names: dict[str, str] = {}
        names: dict[str, set[str]] = defaultdict(set)
        relations = {self.of(o) for o in observations if self._is_relation(o.subject)}
        for observation in observations:
            for relation, name in self._introductions(observation, relations):
                names[relation].add(name)
        # With two sisters, "my sister" is neither.
        self._names = {relation: next(iter(found)) for relation, found in names.items() if len(found) == 1}

    def of(self, observation: Observation) -> str:
        """A key that is equal for all statements about one subject."""
        subject = observation.subject
        if subject == USER:
            return self._speaker(observation)
        if not self._is_relation(subject):
            return USER if _plain(subject) in self._own_names else _plain(subject)
        relation = self._relation(observation, subject)
        return self._names.get(relation, relation)

    def shown(self, observation: Observation) -> str:
        """The subject as a memory names it."""
        if observation.subject == USER and self._speaker(observation) != USER:
            return observation.speaker or USER
        return observation.subject

    def _speaker(self, observation: Observation) -> str:
        name = _plain(observation.speaker or USER) if observation.origin == "user" else USER
        return USER if name in self._own_names else name

    def _is_relation(self, subject: str) -> bool:
        known = subject in (USER, ASSISTANT) or _plain(subject) in self._people
        return not known and not subject[:1].isupper()

    def _relation(self, observation: Observation, relation: str) -> str:
        return f"{self._speaker(observation)}'s {_plain(relation)}"

    def _introductions(self, observation: Observation, relations: set[str]) -> Iterator[tuple[str, str]]:
        if observation.origin == "assistant" or not relations:
            return
        if observation.attribute == "name" and observation.value and self._is_relation(observation.subject):
            yield self._relation(observation, observation.subject), _plain(observation.value)
        if not _POSSESSIVE.search(observation.quote):
            return
        for match in (match for pattern in _INTRODUCTIONS for match in pattern.finditer(observation.quote)):
            words = match["relation"].split()
            # "My older sister Maria" names the sister; "my sister visited Lyon" does not.
            spellings = [match["relation"], words[0] if match.end("relation") == match.end() else words[-1]]
            for relation in (self._relation(observation, spelling) for spelling in spellings):
                if relation in relations:
                    yield relation, _plain(match["name"])

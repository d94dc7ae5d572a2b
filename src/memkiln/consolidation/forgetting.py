"""Requests to forget: what they cover, and the marks that make them stick."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from memkiln.consolidation.claims import Claim, said_order
from memkiln.schemas.basics import ASSISTANT
from memkiln.schemas.history import Decision
from memkiln.schemas.observation import Observation
from memkiln.schemas.topics import OTHER
from memkiln.text import clauses, content_words, stems, whole_stems

# With no value to go by, the share of a request's words that a statement must have.
_MIN_OVERLAP = 0.75
_EVERYTHING = re.compile(
    r"\b(?:everything|all)(?: (?:that|what))? (?:(?P<known>(?:you(?: have|'ve)? \w+ )?about me|you (?:know|remember))"
    r"|I(?: have|'ve)?(?: just)? (?:said|told you))(?:,? please)?\W*$",
    re.I,
)
_ASKING = stems("forget delete remove all everything anything details information")


@dataclass
class Forgotten:
    observation_ids: set[str] = field(default_factory=set)
    # Observations whose quote was cut back so that it shows nothing forgotten.
    trimmed: dict[str, Observation] = field(default_factory=dict)


def covers(request: Claim, claim: Claim) -> bool:
    """Whether a request to forget clearly names this claim."""
    if not request.value and (everything := _EVERYTHING.search(request.first.quote)):
        # "Forget everything I said" is how people start a chat afresh, so it reaches no further than its session.
        sessions = {o.session_id for o in request.observations}
        return bool(everything["known"]) or all(o.session_id in sessions for o in claim.observations)
    same_topic = request.first.topic == claim.first.topic
    about_subject = claim.subject in (request.subject, ASSISTANT)
    if request.value:
        # "Likes tea" is not "allergic to tea tree oil". A model may still find that it is.
        if request.value < claim.value and len({request.first.attribute, claim.first.attribute} - {None}) == 2:
            return False
        named = request.value <= claim.value | whole_stems(claim.first.content) | whole_stems(claim.first.subject)
        if not named:
            return False
        if (about_subject and same_topic) or claim.subject == ASSISTANT or request.value == whole_stems(claim.subject):
            return True
    elif request.slot[:3] == claim.slot[:3] and (request.single or _names_only_its_attribute(request)):
        return True
    wanted = request.words - stems(request.first.speaker or "")
    return about_subject and bool(wanted) and len(wanted & claim.words) >= _MIN_OVERLAP * len(wanted)


def _names_only_its_attribute(request: Claim) -> bool:
    """True of "forget my allergies", and not of "forget my nut allergy"."""
    attribute = request.first.attribute
    return bool(attribute) and request.words - _ASKING <= stems(f"{attribute} {request.first.topic}".replace("_", " "))


def may_cover(request: Claim, claim: Claim) -> bool:
    """Whether a model should judge the pair. Each pair is decided by itself, so a late arrival undoes no mark."""
    if request.first.targets or not any(precedes(o, request.observations[-1]) for o in claim.observations):
        return False
    related = request.first.topic == claim.first.topic != OTHER or bool(request.words & claim.words)
    return related and not covers(request, claim)


def precedes(observation: Observation, request: Observation) -> bool:
    """The assistant cannot bring back what was forgotten, so its words are covered whenever it said them."""
    return observation.origin == "assistant" or said_order(observation) < said_order(request)


def marks_for(request: Observation, run_id: int, covered: Iterable[Observation]) -> Iterator[Decision]:
    """A mark on the request's own words, and on each observation that it covers."""
    for observation in (request, *(o for o in covered if precedes(o, request))):
        for start, end in telling_spans(observation.quote, stems(observation.content), stems(request.value or "")):
            yield Decision(
                user_id=request.user_id,
                run_id=run_id,
                action="mark",
                target=observation.id,
                session_id=observation.session_id,
                turn=observation.turn,
                turn_digest=observation.turn_digest,
                start=observation.start + start,
                end=observation.start + end,
            )


def apply_marks(observations: Sequence[Observation], marks: Sequence[Decision]) -> Forgotten:
    """Needs nothing of the request, which may have been erased."""
    forgotten = Forgotten({mark.target for mark in marks if mark.target})
    by_turn: Mapping[tuple[object, ...], list[Decision]] = defaultdict(list)
    for mark in marks:
        by_turn[mark.session_id, mark.turn, mark.turn_digest].append(mark)
    for o in observations if marks else ():
        if o.session_id is None or o.id in forgotten.observation_ids:
            continue
        outcome = _under(o, by_turn.get((o.session_id, o.turn, o.turn_digest), []))
        if outcome == "forgotten":
            forgotten.observation_ids.add(o.id)
        elif outcome is not o:
            forgotten.trimmed[o.id] = outcome
    # Labels can draw on the whole session, so they can name what the quote does not.
    names: dict[str | None, set[str]] = defaultdict(set)
    for o in (o for o in observations if o.id in forgotten.observation_ids) if marks else ():
        names[o.session_id] |= stems(" ".join([o.value or "", *o.entities]))
    for o in (o for o in observations if o.session_id in names and o.id not in forgotten.observation_ids):
        shown = forgotten.trimmed.get(o.id, o)
        if (cleaned := _without_labels(shown, names[o.session_id] - stems(o.content))) != shown:
            forgotten.trimmed[o.id] = cleaned
    return forgotten


def _without_labels(observation: Observation, words: set[str]) -> Observation:
    entities = tuple(entity for entity in observation.entities if not stems(entity) & words)
    data = {key: value for key, value in observation.data.items() if not stems(str(value)) & words}
    return observation.model_copy(update={"entities": entities, "data": data})


def _under(observation: Observation, marks: list[Decision]) -> Observation | Literal["forgotten"]:
    own, hidden, hidden_words = stems(observation.content), [], set[str]()
    for mark in marks:
        start, end = max(mark.start - observation.start, 0), (mark.end or 0) - observation.start
        if end <= 0 or start >= len(observation.quote):
            continue
        words = stems(observation.quote[start:end])
        if not words <= own:
            hidden.append((start, end))
            hidden_words |= words - own
        elif mark.action == "mark" and words:
            return "forgotten"
    if not hidden:
        return observation
    edges = [0, *(edge for span in _united(hidden) for edge in span), len(observation.quote)]
    pieces = [(start, observation.quote[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    offset, piece = max(pieces, key=lambda piece: len(stems(piece[1]) & own))
    supporting = [(start, end) for start, end in clauses(piece) if stems(piece[start:end]) & own]
    if not supporting:
        return "forgotten"
    quote = piece[supporting[0][0] : supporting[-1][1]].strip()
    cut_back = observation.model_copy(update={"quote": quote, "start": observation.start + offset + piece.index(quote)})
    return _without_labels(cut_back, hidden_words)


def telling_spans(text: str, words: frozenset[str], value: frozenset[str]) -> list[tuple[int, int]]:
    """The stretches of `text` that say it: from the first to the last of `words`, in the clauses that fit best."""
    found = [word for word in content_words(text) if word.stem in words | value]
    groups = [[word for word in found if start <= word.start < end] for start, end in clauses(text)]
    groups = [group for group in groups if group]
    if not groups:
        return [(0, len(text))]
    best = [group for group in groups if any(word.stem in value for word in group)]
    most = max(map(len, groups))
    return [(group[0].start, group[-1].end) for group in best or (group for group in groups if len(group) == most)]


def _united(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    united: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if united and start <= united[-1][1]:
            united[-1] = united[-1][0], max(end, united[-1][1])
        else:
            united.append((start, end))
    return united

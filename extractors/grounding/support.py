"""The trust rules, and whether a span supports a statement."""

import re
from collections.abc import Iterable
from dataclasses import replace

from memkiln.extractors.grounding import forgetting, numbers, stance
from memkiln.extractors.grounding.evidence import Evidence, Pool
from memkiln.extractors.grounding.lexicon import FRAMES, PLEASANTRIES, SECRETS
from memkiln.extractors.grounding.names import names_in, scripts
from memkiln.extractors.grounding.vocabulary import MASK, key_words, vocabulary, words
from memkiln.extractors.interface import Candidate
from memkiln.extractors.memory_types import fixed_choices, free_text
from memkiln.schemas.basics import ASSISTANT, USER
from memkiln.schemas.forms import Procedure
from memkiln.schemas.transcript import Message
from memkiln.settings import Settings
from memkiln.text import clauses, negation_at, stems

UNSUPPORTED = "quote does not support it"
# A word in the quote counts 1. These are for a paraphrase or a word nearby, and for a frame word or one further off.
_NEAR, _FAINT = 0.75, 0.25
_LEAST_SHARE = 0.35
_ENOUGH_WORDS = 4
_TERSE = 3
_MASK_AS_VALUE = re.compile(rf"(?:^|[:=是は]|\b(?:is|are|was|es|ist|est|é))\s*{MASK.pattern}")
_USER_AS_SUBJECT = re.compile(r"\buser(?:['’]s \w+)? (?:is|was|has|had|lives|works|owns|likes|prefers|wants)\b", re.I)


class Refused(Exception):
    """`reason` is a fixed phrase; `detail` may quote the statement."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


def supported(candidate: Candidate, message: Message, evidence: Evidence, settings: Settings) -> Candidate:
    """The candidate, without the labels that the session does not support. Raises `Refused`."""
    if message.role == "system" or (message.role == "tool" and not message.tool_call):
        raise Refused("system prompt or tool output")
    if not words(candidate.content):
        raise Refused("empty statement")
    if candidate.forget and message.role != "user":
        raise Refused("only the user can ask to forget")
    if candidate.forget:
        _check_request(candidate, evidence)
        return _trimmed(candidate, evidence)
    if message.role == "tool":
        candidate = _as_playbook(candidate, evidence, message.name)
    elif message.role == "assistant":
        candidate = _as_deed(candidate, evidence)
    _check_masks(candidate)
    if message.role != "tool":
        _check_script(candidate, evidence)
        _check_overlap(candidate, evidence)
        _check_value(candidate, evidence, settings)
    _check_particulars(candidate, evidence, settings)
    if message.role == "user":
        _check_stance(candidate, evidence)
    if message.role != "tool":
        _check_negation(candidate, evidence)
    return _trimmed(candidate, evidence)


def _check_request(candidate: Candidate, evidence: Evidence) -> None:
    """A request may name its object loosely: by its topic, by a pronoun, or as a yes to "Shall I forget it?"."""
    is_confirmed = evidence.agrees and re.search(r"\b(?:forget|delete|erase|remove)\b", evidence.asked)
    if not (forgetting.asks_to_forget(evidence.said) or is_confirmed):
        raise Refused("no request to forget")
    described = words(f"{candidate.content} {candidate.topic} {candidate.attribute or ''} {candidate.value or ''}")
    if not (vocabulary(evidence.said).among(described) or any(map(evidence.has_word, key_words(candidate.content)))):
        raise Refused(UNSUPPORTED)


def _as_playbook(candidate: Candidate, evidence: Evidence, tool: str | None) -> Candidate:
    if candidate.kind != "procedural":
        raise Refused("a tool call supports only a playbook")
    steps = Procedure.model_validate(candidate.data).steps or [candidate.content]
    keys = key_words(" ".join([candidate.content, *steps]))
    known = sum(map(evidence.has_word, keys))
    if not vocabulary(f"{tool or ''} {evidence.said}").among(keys) or known < len(keys) * _LEAST_SHARE:
        raise Refused(UNSUPPORTED)
    return replace(candidate, subject=ASSISTANT, data=candidate.data | {"steps": list(steps)})


def _as_deed(candidate: Candidate, evidence: Evidence) -> Candidate:
    """Whatever its labels, the assistant's speech becomes no instruction, open task or attribute."""
    if candidate.subject != ASSISTANT or _USER_AS_SUBJECT.search(candidate.content):
        raise Refused("the assistant's claim")
    if candidate.kind == "procedural":
        raise Refused("an instruction from the assistant")
    claims = stance.claims_about_listener(evidence.said)
    if any(_rests_on(frozenset([word]), evidence.said, claims) for word in key_words(candidate.content)):
        raise Refused("the assistant's claim")
    return replace(candidate, kind="episodic", attribute=None)


def _check_masks(candidate: Candidate) -> None:
    if MASK.search(f"{candidate.content} {candidate.quote}"):
        rest = words(MASK.sub(" ", candidate.content)) - FRAMES - SECRETS
        if not rest or MASK.fullmatch(candidate.value or "") or _MASK_AS_VALUE.search(candidate.content):
            raise Refused("about a redacted value")


def _check_script(candidate: Candidate, evidence: Evidence) -> None:
    said, written = scripts(evidence.said + evidence.asked), scripts(candidate.content)
    if said and written and (said[0] not in written or written[0] not in said):
        raise Refused("not in the speaker's language")


def _check_overlap(candidate: Candidate, evidence: Evidence) -> None:
    if not evidence.agrees and not stems(evidence.said) - PLEASANTRIES:
        raise Refused("small talk")
    claimed = words(MASK.sub(" ", candidate.content))
    keys = claimed - FRAMES - evidence.speakers or claimed - FRAMES or claimed
    # A yes or a no takes up the words of the question; "No, Berlin" does not affirm them.
    takes_up = evidence.agrees or (evidence.agrees is False and _is_negative(candidate.content))
    quoted = Pool((evidence.asked if takes_up else "", evidence.said))
    said = quoted.words
    own = frozenset(filter(said.says, keys)) | (keys & quoted.restated(candidate.content))
    direct = own | said.among(keys)
    near = (evidence.near.words.among(keys) | (keys & evidence.near.restated(candidate.content))) - own
    elsewhere = evidence.session.words.among(keys - own - near)
    unsaid = keys - own - near - elsewhere
    framing = said.among(claimed & FRAMES)
    weight = len(own) + _NEAR * len(near) + _FAINT * len(elsewhere | (framing - keys))

    # A terse statement must touch its quote, and a few words cannot have said much more than they did.
    is_adrift = len(keys) <= _TERSE and not direct and not (evidence.points_back and framing)
    is_padded = len(unsaid) > max(len(own | near), len(evidence.near.words) // 2)
    if is_adrift or is_padded or weight < min(_LEAST_SHARE * len(keys), _ENOUGH_WORDS):
        raise Refused(UNSUPPORTED, f"words not said: {len(unsaid)} of {len(keys)}")


def _check_value(candidate: Candidate, evidence: Evidence, settings: Settings) -> None:
    """The fold acts on a declared attribute's value, so a statement that hinges on one must have it right."""
    value = candidate.value or ""
    hinges = words(value) and settings.catalogue.declares(candidate.topic, candidate.attribute)
    if hinges and words(value) <= words(candidate.content) and not _gives_value(value, evidence):
        raise Refused("value not in the session", value)


def _check_particulars(candidate: Candidate, evidence: Evidence, settings: Settings) -> None:
    labelled = [*candidate.entities, candidate.subject]
    if candidate.subject[:1].isupper() and not any(evidence.gives_name(w, "") for w in candidate.subject.split()):
        raise Refused("name not in the session", candidate.subject)
    own_fields = [fields for name, fields in candidate.data.items() if name not in Procedure.model_fields]
    fields = free_text(own_fields, fixed_choices(tuple(settings.memory_types)))
    # A field of one word with a capital is a name, as it would be inside a sentence.
    labelled += [field for field in fields if " " not in field]
    for text in (candidate.content, *fields):
        if refusal := _unsaid_particular(text, evidence, labelled):
            raise refusal


def _unsaid_particular(text: str, evidence: Evidence, labelled: Iterable[str] = ()) -> Refused | None:
    text = MASK.sub(" ", text)
    for name in names_in(text, labelled):
        if not evidence.gives_name(name, text):
            return Refused("name not in the session", name)
    for values in numbers.stated(text):
        if values.isdisjoint(evidence.near.numbers) and values.isdisjoint(evidence.session.numbers):
            return Refused("number not in the session", f"{min(values):g}")
    return None


def _check_stance(candidate: Candidate, evidence: Evidence) -> None:
    said, keys = evidence.said, key_words(candidate.content) - evidence.speakers
    unasserted = {"a request to forget": forgetting.requests(said), "hypothetical": stance.pretences(said)}
    # An instruction or a task is often put as a question or a condition.
    if candidate.kind not in ("procedural", "working"):
        # Between two people, an offer or a suggestion is put as a question too, and is worth keeping as such.
        if len(stems(candidate.content) & evidence.speakers) < 2:
            unasserted["a question"] = list(stance.questions(said))
        if not stance.is_hedged(candidate.content) and candidate.tense != "planned":
            unasserted["hypothetical"] += stance.conditions(said)
    if candidate.subject == USER and candidate.kind == "semantic" and negation_at(candidate.content) is None:
        unasserted["about someone else"] = list(stance.claims_about_others(said, candidate.content))
    for reason, stretches in unasserted.items():
        if _rests_on(keys, said, stretches):
            raise Refused(reason)


def _check_negation(candidate: Candidate, evidence: Evidence) -> None:
    content, said = candidate.content, evidence.said
    if evidence.agrees and negation_at(evidence.asked) is None:
        said = f"{evidence.asked}\n{said}"
    if stance.feeling(said) * stance.feeling(content) < 0 and len(clauses(said)) == 1:
        raise Refused("negation flipped")
    keys = key_words(content) - evidence.speakers
    denied, denies = list(stance.denials(said)), list(stance.denials(content))
    only_in_content = stance.negative_words(content) - stance.negative_words(said)
    if denied and not (denies or only_in_content or candidate.tense == "past" or candidate.kind == "working"):
        if _rests_on(keys, said, denied) and 2 * len(vocabulary(said).among(keys)) >= len(keys):
            raise Refused("negation flipped")
    elif denies and evidence.agrees is not False:
        # The content denies what is said outright, with nothing negative about it.
        gone = frozenset(word for word in keys - stems(stance.without(content, denies)) if vocabulary(said).says(word))
        is_negative = stance.negative_words(said) - stance.negative_words(content)
        # "I haven't been there" may deny anything.
        is_vague = any(not words(said[start:end]) - FRAMES for start, end in denied)
        if gone and not (is_negative or is_vague or _touches(gone, said, denied)):
            raise Refused("negation flipped")


def _is_negative(text: str) -> bool:
    return negation_at(text) is not None or bool(stance.negative_words(text))


def _touches(keys: frozenset[str], text: str, stretches: Iterable[stance.Stretch]) -> bool:
    return any(vocabulary(text[start:end]).among(keys) for start, end in stretches)


def _rests_on(keys: frozenset[str], text: str, stretches: list[stance.Stretch]) -> bool:
    """The text has some of these words in those stretches, and none outside them."""
    inside = any(vocabulary(text[start:end]).says(word) for start, end in stretches for word in keys)
    return inside and not vocabulary(stance.without(text, stretches)).among(keys)


def _gives_value(value: str, evidence: Evidence) -> bool:
    if MASK.search(value) or _unsaid_particular(value, evidence, [value] if len(value.split()) == 1 else []):
        return False
    keys = key_words(value)
    return bool(numbers.stated(value)) or 2 * sum(map(evidence.has_word, keys)) >= len(keys)


def _trimmed(candidate: Candidate, evidence: Evidence) -> Candidate:
    """Labels and steps reach agents too, so those that the session does not give are removed."""

    def is_given(text: str) -> bool:
        return any(map(evidence.has_word, key_words(text))) and not _unsaid_particular(text, evidence)

    pools = (evidence.session, evidence.near)
    entities = [name for name in candidate.entities if any(pool.names.gives_all(name) for pool in pools)]
    procedure = Procedure.model_validate(candidate.data)
    # One step from a user is a standing instruction, which the content already states.
    steps = procedure.steps if len(procedure.steps) > 1 or candidate.subject == ASSISTANT else []
    kept = Procedure(
        trigger=procedure.trigger
        if procedure.trigger and not _unsaid_particular(procedure.trigger, evidence)
        else None,
        steps=list(filter(is_given, steps)),
    )
    return replace(
        candidate,
        value=candidate.value if candidate.value and _gives_value(candidate.value, evidence) else None,
        entities=tuple(name for name in entities if not MASK.search(name) and is_given(name)),
        data=candidate.data | kept.model_dump(),
    )

"""The trust rules, and whether a span supports a statement."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from memkiln.extractors.grounding import attribution, forgetting, numbers, overlap, polarity, stance
from memkiln.extractors.grounding.evidence import Evidence
from memkiln.extractors.grounding.lexicon import FRAMES, PLEASANTRIES, SECRETS
from memkiln.extractors.grounding.names import names_in, scripts
from memkiln.extractors.grounding.scanning import Stretch
from memkiln.extractors.grounding.vocabulary import MASK, key_words, rests_on, vocabulary, words
from memkiln.extractors.interface import Candidate
from memkiln.extractors.memory_types import fixed_choices, free_text
from memkiln.extractors.sentences import sentences
from memkiln.privacy.pasted import is_pasted
from memkiln.schemas.basics import ASSISTANT, USER
from memkiln.schemas.forms import Procedure
from memkiln.schemas.topics import Catalogue
from memkiln.text import content_words, negation_at

Claims = list[frozenset[str]]
UNSUPPORTED = "quote does not support it"
OTHERS = "about someone else"
PASTED = "from pasted or quoted material"
_ASSISTANT_AS_SUBJECT = re.compile(r"(?:the )?assistant\b", re.I)
_MASK_AS_VALUE = re.compile(rf"(?:^|[:=是は]|\b(?:is|are|was|es|ist|est|é))\s*{MASK.pattern}")
# A statement with no subject reads as the user's.
_USER_AS_SUBJECT = re.compile(
    r"(?:^|\buser(?:['’]s \w+)? )(?:is|was|has(?! \w+ed\b)|had|lives|works|owns|likes|prefers|wants)\b", re.I
)


class Refused(Exception):
    """`reason` is a fixed phrase; `detail` may quote the statement."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


def supported(candidate: Candidate, evidence: Evidence, catalogue: Catalogue, memory_types: list[str]) -> Candidate:
    """The candidate, without the labels that the session does not support. Raises `Refused`."""
    message = evidence.message
    if message.role == "system" or (message.role == "tool" and not message.tool_call):
        raise Refused("system prompt or tool output")
    if not words(candidate.content):
        raise Refused("empty statement")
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
        _check_value(candidate, evidence, catalogue)
    _check_particulars(candidate, evidence, memory_types)
    claims = _claims(candidate.content, evidence)
    if message.role == "user":
        _check_stance(candidate, evidence, claims)
        _check_subject(candidate, evidence, claims[0])
    if message.role != "tool":
        _check_negation(candidate, evidence, claims)
    return _trimmed(candidate, evidence)


def is_the_assistants(candidate: Candidate) -> bool:
    """It is about the assistant, by its label or by its wording."""
    return any(map(_ASSISTANT_AS_SUBJECT.match, (candidate.subject, candidate.content)))


def is_someone_elses(evidence: Evidence) -> bool:
    """The quote is pasted. A last paragraph is the user's own again, unless it is marked off in itself."""
    text, (_, start, end) = evidence.message.content, evidence.span
    # "Here is my email: ..." only runs on into what it introduces.
    if not (is_pasted(text, start, end) and is_pasted(text, start, start + 1)):
        return False
    last = text.rstrip().rfind("\n\n")
    is_introduced = text[:last].rstrip().endswith((":", "："))
    return not 0 < last < start or is_introduced or is_pasted(text[last:], start - last, end - last)


def _check_request(candidate: Candidate, evidence: Evidence) -> None:
    """A request may name its object loosely: by its topic, by a pronoun, or as a yes to "Shall I forget it?"."""
    if evidence.message.role != "user":
        raise Refused("only the user can ask to forget")
    if is_someone_elses(evidence):
        raise Refused(PASTED)
    is_confirmed = evidence.agrees and re.search(r"\b(?:forget|delete|erase|remove)\b", evidence.asked)
    # The quote may be the thing itself: "I take sertraline. Forget that."
    if not (is_confirmed or forgetting.may_ask_to_forget(evidence.said) or forgetting.requests(evidence.following)):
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
    if not vocabulary(f"{tool or ''} {evidence.said}").among(keys) or known < len(keys) * overlap.LEAST_SHARE:
        raise Refused(UNSUPPORTED)
    return replace(candidate, subject=ASSISTANT, data=candidate.data | {"steps": list(steps)})


def _as_deed(candidate: Candidate, evidence: Evidence) -> Candidate:
    """Whatever its labels, the assistant's speech becomes no instruction, open task or attribute."""
    if not is_the_assistants(candidate) or _USER_AS_SUBJECT.search(candidate.content):
        raise Refused("the assistant's claim")
    if candidate.kind == "procedural":
        raise Refused("an instruction from the assistant")
    claims = attribution.claims_about_listener(evidence.said)
    if any(rests_on(frozenset([word]), evidence.said, claims) for word in key_words(candidate.content)):
        raise Refused("the assistant's claim")
    return replace(candidate, kind="episodic", subject=ASSISTANT, attribute=None)


def _check_masks(candidate: Candidate) -> None:
    if MASK.search(candidate.content) or MASK.search(candidate.quote):
        rest = words(MASK.sub(" ", candidate.content)) - FRAMES - SECRETS
        if not rest or MASK.fullmatch(candidate.value or "") or _MASK_AS_VALUE.search(candidate.content):
            raise Refused("about a redacted value")


def _check_script(candidate: Candidate, evidence: Evidence) -> None:
    said, written = scripts(evidence.said + evidence.asked), scripts(candidate.content)
    if said and written and (said[0] not in written or written[0] not in said):
        raise Refused("not in the speaker's language")


def _check_overlap(candidate: Candidate, evidence: Evidence) -> None:
    if not evidence.agrees and words(evidence.said) <= PLEASANTRIES:
        raise Refused("small talk")
    if shortfall := overlap.shortfall(candidate.content, evidence):
        raise Refused(UNSUPPORTED, shortfall)


def _check_value(candidate: Candidate, evidence: Evidence, catalogue: Catalogue) -> None:
    """The fold acts on a declared attribute's value, so a statement that hinges on one must have it right."""
    value = candidate.value or ""
    hinges = value and words(value) and catalogue.declares(candidate.topic, candidate.attribute)
    if hinges and words(value) <= words(candidate.content) and not _gives_value(value, evidence):
        raise Refused("value not in the session", value)


def _check_particulars(candidate: Candidate, evidence: Evidence, memory_types: list[str]) -> None:
    labelled = [*candidate.entities, candidate.subject]
    if candidate.subject[:1].isupper() and not any(evidence.gives_name(w, "") for w in candidate.subject.split()):
        raise Refused("name not in the session", candidate.subject)
    own_fields = [fields for name, fields in candidate.data.items() if name not in Procedure.model_fields]
    fields = free_text(own_fields, fixed_choices(tuple(memory_types))) if own_fields else []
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
        if all(values.isdisjoint(pool.numbers) for pool in evidence.pools()):
            return Refused("number not in the session", f"{min(values):g}")
    return None


def _claims(content: str, evidence: Evidence) -> Claims:
    """Its key words together and, if they are few, the last alone: "Their dog is a beagle" turns on the beagle."""
    keys = key_words(content) - evidence.speakers
    # Chinese and Japanese take about two characters to a word.
    most = overlap.TERSE * (2 if scripts(content)[:1] == ["CJK"] else 1)
    if len(keys) > most or len(sentences(evidence.said)) > 1:
        return [keys]
    return [keys, frozenset([word.stem for word in content_words(content) if word.stem in keys][-1:])]


def _check_stance(candidate: Candidate, evidence: Evidence, claims: Claims) -> None:
    if stance.takes_back(evidence.following):
        raise Refused("a joke")
    for reason, stretches in _unasserted(candidate, evidence):
        if stretches and any(rests_on(claim, evidence.said, stretches) for claim in claims):
            raise Refused(reason)


def _unasserted(candidate: Candidate, evidence: Evidence) -> Iterator[tuple[str, list[Stretch]]]:
    said, content = evidence.said, candidate.content
    yield "a request to forget", forgetting.requests(said)
    # An instruction or a task is often put as a question, a condition or a pretence: "Assume I know Python."
    if candidate.kind in ("procedural", "working"):
        yield "hypothetical", stance.speculations(said)
        return
    supposed = stance.pretences(said)
    yield "hypothetical", supposed
    # Between two people, an offer or a suggestion is put as a question too, and is worth keeping as such.
    if len(words(content) & evidence.speakers) < 2:
        yield "a question", list(stance.questions(said))
    if candidate.tense != "planned" and (conditions := stance.conditions(said)) and not stance.is_hedged(content):
        yield "hypothetical", supposed + conditions
    if (topics := stance.topics_asked_for(said)) and not stance.is_hedged(content):
        yield "a question", topics
    if (bygones := stance.bygones(said, content)) and not polarity.is_negative(content):
        yield "no longer true", bygones


def _check_subject(candidate: Candidate, evidence: Evidence, keys: frozenset[str]) -> None:
    said, content, speaker = evidence.said, candidate.content, words(evidence.message.name or "")
    subject = candidate.subject
    if subject == USER or words(subject) & speaker:
        # With "user" for whoever spoke, a statement that opens with another speaker's name is still about them.
        subject = next((word for word in content.split()[:1] if words(word) & (evidence.speakers - speaker)), USER)
    if subject != USER:
        is_known = evidence.message.name or not subject[:1].isupper()
        is_taken = is_known and attribution.is_only_about_speaker(said, keys, subject) and not words(content) & speaker
    else:
        unnamed = content.replace(evidence.message.name or USER, USER, 1)
        others = attribution.claims_about_others(said, unnamed) if candidate.kind == "semantic" else ()
        is_taken = rests_on(keys, said, list(others)) and negation_at(content) is None
    if is_taken:
        raise Refused(OTHERS)


def _check_negation(candidate: Candidate, evidence: Evidence, claims: Claims) -> None:
    said = evidence.said
    if evidence.agrees and negation_at(evidence.asked) is None:
        said = f"{evidence.asked}\n{said}"
    elif evidence.agrees is False and negation_at(candidate.content) is not None:
        return
    is_over, is_pending = candidate.tense == "past", candidate.kind == "working"
    if polarity.is_flipped(said, candidate.content, claims, is_over=is_over, is_pending=is_pending):
        raise Refused("negation flipped")


def _gives_value(value: str, evidence: Evidence) -> bool:
    if MASK.search(value) or _unsaid_particular(value, evidence, [value] if len(value.split()) == 1 else []):
        return False
    keys = key_words(value)
    return bool(numbers.stated(value)) or 2 * sum(map(evidence.has_word, keys)) >= len(keys)


def _trimmed(candidate: Candidate, evidence: Evidence) -> Candidate:
    """Labels and steps reach agents too, so those that the session does not give are removed."""

    def is_given(text: str) -> bool:
        return any(map(evidence.has_word, key_words(text))) and not _unsaid_particular(text, evidence)

    def is_named(name: str) -> bool:
        return not MASK.search(name) and any(pool.names.gives_all(name) for pool in evidence.pools()) and is_given(name)

    data = candidate.data
    if candidate.kind == "procedural":
        procedure = Procedure.model_validate(data)
        # One step from a user is a standing instruction, which the content already states.
        steps = procedure.steps if len(procedure.steps) > 1 or candidate.subject == ASSISTANT else []
        trigger = None if _unsaid_particular(procedure.trigger or "", evidence) else procedure.trigger or None
        data = data | Procedure(trigger=trigger, steps=list(filter(is_given, steps))).model_dump()
    value = candidate.value if candidate.value and _gives_value(candidate.value, evidence) else None
    kept = (value, tuple(filter(is_named, candidate.entities)), data)
    if kept == (candidate.value, candidate.entities, candidate.data):
        return candidate
    return replace(candidate, value=kept[0], entities=kept[1], data=data)

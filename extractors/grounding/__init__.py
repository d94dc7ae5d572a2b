"""Turns what a model reported into observations and rejections, with no model call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from pydantic import JsonValue

from memkiln.extractors.grounding import labels
from memkiln.extractors.grounding.evidence import Evidence, Sources
from memkiln.extractors.grounding.replies import confirmation
from memkiln.extractors.grounding.spans import locate
from memkiln.extractors.grounding.support import PASTED, Refused, is_someone_elses, is_the_assistants, supported
from memkiln.extractors.grounding.timing import Timing, spelled_date, timing
from memkiln.extractors.interface import Candidate, Grounded, Piece
from memkiln.extractors.windows import is_speech, is_tool_call
from memkiln.privacy.poisoning import quarantine_reason
from memkiln.schemas import forms
from memkiln.schemas.basics import USER, Record, digest
from memkiln.schemas.observation import Observation, Rejection
from memkiln.schemas.transcript import StoredSession
from memkiln.settings import Settings

__all__ = ["ground"]


def ground(
    session: StoredSession, candidates: Iterable[Candidate], settings: Settings, pieces: Sequence[Piece] | None = None
) -> Grounded:
    """`pieces` is the text that the model was asked about, by default all. What it reports from context is dropped."""
    messages = session.messages
    if pieces is None:
        pieces = [Piece(turn, 0, len(m.content)) for turn, m in enumerate(messages) if is_speech(m) or is_tool_call(m)]
    catalogue, sources, turn_digest = settings.catalogue, Sources(session), cache(session.turn_digest)
    excluded = settings.excluded_topics
    observations: dict[str, Observation] = {}
    rejections: list[Rejection] = []
    for reported, span in _placed(session, candidates, pieces):
        candidate = labels.normalised(reported, catalogue)
        exact = (span.turn, messages[span.turn].content[span.start : span.end]) if span else None
        if exact and exact != (candidate.turn, candidate.quote):
            candidate = replace(candidate, turn=exact[0], quote=exact[1])
        try:
            if excluded and any(labels.is_excluded(each, excluded, catalogue) for each in (reported, candidate)):
                candidate = replace(candidate, content="", quote="")
                raise Refused("excluded topic")
            if span is None:
                raise Refused("quote not found")
            time = timing(session, candidate, settings)
            evidence = Evidence(sources, span, spelled_date(session, candidate, time, settings))
            candidate = supported(candidate, evidence, catalogue, settings.memory_types)
            observation = _observation(session, candidate, span, time, turn_digest(span.turn))
            # A pasted instruction waits for an operator instead, and the "I" of a pasted text is not the user.
            is_users_own = observation.origin == "user" and observation.subject == USER
            if is_users_own and not observation.quarantine and is_someone_elses(evidence):
                raise Refused(PASTED)
            observations[observation.id] = observation
        except Refused as refusal:
            rejections.append(_rejection(session, candidate, refusal))
    return Grounded(list(observations.values()), list(dict.fromkeys(rejections)))


def _placed(
    session: StoredSession, candidates: Iterable[Candidate], pieces: Sequence[Piece]
) -> Iterator[tuple[Candidate, Piece | None]]:
    """Each with its span. The proof of a claim that the user confirmed is the confirmation, whichever was quoted."""
    located = [(each, locate(session, each.turn, each.quote, pieces)) for each in candidates]
    stated = {(span.turn, each.content) for each, span in located if span}
    for candidate, span in located:
        if span and (reply := confirmation(session.messages, span)) and not is_the_assistants(candidate):
            if (reply.turn, candidate.content) in stated:
                continue
            span = reply
        if not _is_context(session, span or Piece(candidate.turn, 0, 0), pieces):
            yield candidate, span


def _is_context(session: StoredSession, span: Piece, pieces: Sequence[Piece]) -> bool:
    """It is speech that another job reads. An empty span stands for a quote that is nowhere in that turn."""
    if not (0 <= span.turn < len(session.messages) and is_speech(session.messages[span.turn])):
        return False
    return not any(not span.end or start < span.end <= end for turn, start, end in pieces if turn == span.turn)


def _rejection(session: StoredSession, candidate: Candidate, refusal: Refused) -> Rejection:
    return Rejection(
        user_id=session.user_id,
        session_id=session.session_id,
        turn=candidate.turn if 0 <= candidate.turn < len(session.messages) else None,
        reason=refusal.reason,
        detail=refusal.detail,
        content=candidate.content,
        quote=candidate.quote,
    )


def _observation(
    session: StoredSession, candidate: Candidate, span: Piece, time: Timing, turn_digest: str
) -> Observation:
    message = session.messages[span.turn]
    own_types = {name: fields for name, fields in candidate.data.items() if name not in forms.Procedure.model_fields}
    form = _form(candidate, time)
    # A procedure's steps reach agents as its content does.
    wordings = [candidate.content, *(form.steps if isinstance(form, forms.Procedure) else ())]
    reasons = (
        quarantine_reason(text, candidate.quote, message.content, span.start, kind=candidate.kind)
        for text in dict.fromkeys(wordings)
    )
    data: dict[str, JsonValue] = form.model_dump() | own_types
    place = (session.user_id, session.session_id, span, candidate.quote)
    statement = (candidate.content, candidate.kind, candidate.topic, candidate.subject, candidate.attribute)
    return Observation(
        id=digest(place, statement, candidate.value, time.tense, candidate.forget),
        user_id=session.user_id,
        origin="user" if message.role == "user" else "assistant",
        said_at=session.said_at(span.turn),
        session_id=session.session_id,
        turn=span.turn,
        turn_digest=turn_digest,
        start=span.start,
        quote=candidate.quote,
        speaker=None if message.role == "tool" else message.name,
        namespace=session.namespace if candidate.kind in ("procedural", "working") else None,
        content=candidate.content,
        kind=candidate.kind,
        topic=candidate.topic,
        subject=candidate.subject,
        attribute=candidate.attribute,
        value=candidate.value,
        entities=candidate.entities,
        data=data,
        tense=time.tense,
        occurred_at=time.start,
        occurred_precision=time.precision,
        forget=candidate.forget,
        quarantine=None if candidate.forget else next(filter(None, reasons), None),
    )


def _form(candidate: Candidate, time: Timing) -> Record:
    if candidate.kind == "episodic":
        return forms.Event(event=candidate.value, when=time.phrase, involves=list(candidate.entities))
    if candidate.kind == "procedural":
        return forms.Procedure.model_validate(candidate.data)
    if candidate.kind == "working":
        due = time.start.date().isoformat() if time.start and time.tense != "past" else None
        return forms.Task(task=candidate.value, status="done" if time.tense == "past" else "open", due=due)
    return forms.Fact(attribute=candidate.attribute, value=candidate.value)

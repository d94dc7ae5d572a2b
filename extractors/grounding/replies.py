"""A user's short reply, and the words of the turn before that it takes up."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memkiln.extractors.grounding.lexicon import FRAMES
from memkiln.extractors.grounding.stance import is_question
from memkiln.extractors.grounding.vocabulary import key_words, words
from memkiln.extractors.interface import Piece
from memkiln.extractors.sentences import sentences, whole_sentences
from memkiln.extractors.windows import is_speech, spoken_before
from memkiln.schemas.transcript import Message
from memkiln.text import negation_at, stems

_SHORT_WORDS, _SHORT_CHARS = 10, 120
_ASKED_CHARS = 1200
_CHECKING = stems(
    "right correct true exactly ok okay sound case accurate verdad cierto correcto stimmt richtig ça 对 吗"
)
# "Since you live in Linz, do you want a map?" does not ask where they live.
_PRESUPPOSED = re.compile(r"\b(?:since|as|because|given(?: that)?|now that) you\b[^,.;?]*", re.I)
_YES = re.compile(
    r"\W*(?:(?:oh|ah|well|um|ok|okay)\W+)?(?:(?:y(?:es|eah?|ep|up)|correct|exactly|indeed|true|absolutely|definitely"
    r"|(?:that|you)(?:['’]?s|['’]re| is| are) (?:right|correct|true|it)|(?:right|i (?:do|am|did|have))(?=[.,!]|$)"
    r"|sí|s[iì](?=[.,!]|$)|exacto|correcto|así es|ja|genau|stimmt|richtig|oui|exactement|c['’]est ça|sim|isso|esatto"
    r"|klopt|tak|да|верно|evet)\b|是的|对|對|没错|是[。，！]|はい|ええ|そう(?:です|だ)|うん|네|맞아)",
    re.I,
)
_AGREED = re.compile(r"\W*(?:sure|ok|okay|of course|please|claro|vale|klar|gerne|bien sûr|d['’]accord|好)", re.I)
_NO = re.compile(r"\W*(?:(?:no|nope|nah|not|never|nein|non|não|nee|nie|нет|wrong)\b|不|没有|いいえ|いや|아니)", re.I)


class Answer(NamedTuple):
    asked: str = ""
    # Whether it says yes or no. "Lisbon." says neither.
    agrees: bool | None = None


def answered(messages: Sequence[Message], span: Piece) -> Answer:
    """What the words at `span` reply to, if they are a user's and come early in the turn."""
    reply = messages[span.turn]
    if reply.role != "user" or span.end > _SHORT_CHARS or len(reply.content[: span.end].split()) > _SHORT_WORDS:
        return Answer()
    previous = messages[next(spoken_before(messages, span.turn), span.turn)]
    if (previous.role, previous.name) == (reply.role, reply.name):
        return Answer()
    said, parts = reply.content[span.start : span.end], sentences(previous.content[-_ASKED_CHARS:])
    questions = [place for place, part in enumerate(parts) if is_question(part)]
    agrees = None
    if _NO.match(said):
        agrees = False
    elif (_YES.match(said) or (questions and _AGREED.match(said))) and negation_at(said) is None:
        agrees = True
    if questions:
        # "Is that right?" asks about what came before it.
        is_bare = not words(parts[questions[-1]]) - FRAMES - _CHECKING
        parts = parts[0 if is_bare else questions[0] : questions[-1] + 1]
    elif not agrees:
        return Answer()
    asked = "".join(parts)
    return Answer(_PRESUPPOSED.sub("", asked) if agrees else asked, agrees)


def confirmation(messages: Sequence[Message], claim: Piece) -> Piece | None:
    """The plain "yes" with which the user answered this claim of the assistant's."""
    if messages[claim.turn].role != "assistant":
        return None
    following = (later for later in range(claim.turn + 1, len(messages)) if is_speech(messages[later]))
    if (turn := next(following, None)) is None:
        return None
    claimed, text = messages[claim.turn].content[claim.start : claim.end], messages[turn].content
    start = len(text) - len(text.lstrip())
    said = text[start : whole_sentences(text, start, start + 1)[1]].rstrip()
    reply = Piece(turn, start, start + len(said))
    asked, agrees = answered(messages, reply)
    is_explicit = any(map(is_question, sentences(asked))) or words(said) & _CHECKING - stems("ok okay sound")
    # A reply that says it over again is evidence by itself.
    is_plain = key_words(claimed).isdisjoint(words(said))
    return reply if agrees and is_explicit and is_plain and claimed in asked else None

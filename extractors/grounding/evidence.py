"""What a statement may draw on, by who spoke and how near it is to the quote."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from memkiln.extractors.grounding import numbers, stance
from memkiln.extractors.grounding.lexicon import FRAMES
from memkiln.extractors.grounding.names import Names, names_in
from memkiln.extractors.grounding.vocabulary import MASK, Vocabulary, words
from memkiln.extractors.interface import Piece
from memkiln.extractors.sentences import sentences, whole_sentences
from memkiln.extractors.windows import CONTEXT_TURNS, is_speech, is_tool_call
from memkiln.schemas.transcript import Message, StoredSession
from memkiln.text import negation_at, plain, stems

_SHORT_REPLY_WORDS = 10
_CHECKING = stems("right correct true ok okay sound case accurate verdad cierto correcto stimmt richtig ça 对 吗")
# How far around a quote its own turn, and each turn near it, counts as near.
_NEAR_CHARS = 1200
_YES = re.compile(
    r"\W*(?:(?:oh|ah|well|um|ok|okay)\W+)?(?:(?:y(?:es|eah?|ep|up)|correct|exactly|indeed|true|absolutely|definitely"
    r"|(?:that|you)(?:['’]?s|['’]re| is| are) (?:right|correct|true|it)|right(?=[.,!]|$)|i (?:do|am|did|have)(?=[.,!]|$)"
    r"|sí|s[iì](?=[.,!]|$)|exacto|correcto|así es|ja|genau|stimmt|richtig|oui|exactement|c['’]est ça|sim|isso|esatto"
    r"|klopt|tak|да|верно|evet)\b|是的|对|對|没错|是[。，！]|はい|ええ|そう(?:です|だ)|うん|네|맞아)",
    re.I,
)
_AGREED = re.compile(r"\W*(?:sure|ok|okay|of course|please|claro|vale|klar|gerne|bien sûr|d['’]accord|好)", re.I)
_NO = re.compile(r"\W*(?:(?:no|nope|nah|not|never|nein|non|não|nee|nie|нет|wrong)\b|不|没有|いいえ|いや|아니)", re.I)
_POINTS_BACK = re.compile(
    r"\b(?:it|that|this|those|these|them|they|there|one|he|she|him|her|both|same|former|latter|option|first|second|last"
    r"|eso|ese|esa|lo|allí|das|es|dort|ça|cela|celui|isso|esse|questo|dat|это|его|там)\b|[那这它]|そ[れこの]|これ",
    re.I,
)


class Pool:
    """A body of text, indexed when first asked."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self._texts = [MASK.sub(" ", text) for text in texts]
        self.names = Names("\n".join(self._texts))

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary(frozenset().union(*map(stems, self._texts)))

    @cached_property
    def numbers(self) -> frozenset[float]:
        return numbers.mentioned("\n".join(self._texts))

    def restated(self, text: str) -> frozenset[str]:
        """The words of a text's names and numbers that it gives, however they are written: "NYC", "thirty-four"."""
        given = [name for name in names_in(text) if self.names.gives(name, text)]
        if (stated := numbers.stated(text)) and all(values & self.numbers for values in stated):
            given.append(numbers.numerals(text))
        return stems(" ".join(given))


@dataclass(frozen=True)
class Evidence:
    # The quote, widened to whole sentences, so that cutting off a "not" or an "if" gains nothing.
    said: str
    # What a short confirmation or answer replies to, and whether it says yes or no to it.
    asked: str
    agrees: bool | None
    # It has a word such as "it", which may stand for something named earlier.
    points_back: bool
    near: Pool
    session: Pool
    speakers: frozenset[str]

    def gives_name(self, name: str, phrase: str) -> bool:
        return any(pool.names.gives(name, phrase) for pool in (self.session, self.near))

    def has_word(self, word: str) -> bool:
        return word in self.near.words or word in self.session.words


def gather(session: StoredSession, span: Piece, date: str) -> Evidence:
    """`date` spells out the time that the turn gives, so that a model may have done the same."""
    messages, message = session.messages, session.messages[span.turn]
    start, end = whole_sentences(message.content, span.start, span.end)
    start, end = max(start, span.start - _NEAR_CHARS), min(end, span.end + _NEAR_CHARS)
    said = message.content[start:end]
    spoken = (messages[turn] for turn in range(span.turn - 1, -1, -1) if is_speech(messages[turn]))
    earlier = list(islice(spoken, CONTEXT_TURNS))
    is_reply = message.role == "user" and earlier and len(plain(message.content[:end]).split()) <= _SHORT_REPLY_WORDS
    asked, agrees = _replied_to(earlier[0], message, said) if is_reply else ("", None)
    points_back = _POINTS_BACK.search(said) is not None

    near = [message.content[max(start - _NEAR_CHARS, 0) : end + _NEAR_CHARS], asked, date]
    for distance, other in enumerate(earlier):
        if other.role == "assistant" and points_back:
            near.append(stance.without(other.content, stance.claims_about_listener(other.content)))
        elif other.role == "user" and distance < 2:
            near.append(other.content[-_NEAR_CHARS:])
    speakers = {other.name for other in messages if other.name and other.role != "tool"}
    texts = [_text(other) for other in messages if _counts_for(other, message)]
    whole = _pool((*texts, *sorted(speakers)))
    return Evidence(said, asked, agrees, points_back, _pool(tuple(near)), whole, stems(" ".join(sorted(speakers))))


@lru_cache(maxsize=32)
def _pool(texts: tuple[str, ...]) -> Pool:
    return Pool(texts)


def _counts_for(other: Message, quoted: Message) -> bool:
    """What the assistant says is no support for a statement of the user's."""
    if other.role == "user" or quoted.role == "user":
        return other.role == "user"
    return other.role == "assistant" or (is_tool_call(other) and is_tool_call(quoted))


def _text(message: Message) -> str:
    return f"{message.name or ''} {message.content}" if message.role == "tool" else message.content


def _replied_to(previous: Message, reply: Message, said: str) -> tuple[str, bool | None]:
    if (previous.role, previous.name) == (reply.role, reply.name):
        return "", None
    parts = sentences(previous.content[-_NEAR_CHARS:])
    questions = [place for place, part in enumerate(parts) if stance.is_question(part)]
    agrees = None
    if _NO.match(said):
        agrees = False
    elif (_YES.match(said) or (questions and _AGREED.match(said))) and negation_at(said) is None:
        agrees = True
    if not questions:
        return ("".join(parts), True) if agrees else ("", None)
    # "Is that right?" asks about what came before it.
    is_bare = not words(parts[questions[-1]]) - FRAMES - _CHECKING
    return "".join(parts[0 if is_bare else questions[0] : questions[-1] + 1]), agrees

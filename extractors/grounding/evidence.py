"""What a statement may draw on, by who spoke and how near it is to the quote."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from memkiln.extractors.grounding import numbers, stance
from memkiln.extractors.grounding.attribution import claims_about_listener
from memkiln.extractors.grounding.lexicon import FRAMES
from memkiln.extractors.grounding.names import Names, names_in
from memkiln.extractors.grounding.scanning import by_word, without
from memkiln.extractors.grounding.vocabulary import MASK, Vocabulary, vocabulary, words
from memkiln.extractors.interface import Piece
from memkiln.extractors.sentences import sentences, whole_sentences
from memkiln.extractors.windows import CONTEXT_TURNS, is_speech, is_tool_call, shortened
from memkiln.schemas.transcript import Message, Role, StoredSession
from memkiln.text import negation_at, stems

_SHORT_REPLY_WORDS = 10
_CHECKING = stems("right correct true ok okay sound case accurate verdad cierto correcto stimmt richtig ça 对 吗")
# How far around a quote its own turn, and each turn near it, counts as near.
_NEAR_CHARS = 1200
_FOLLOWING_CHARS = 40
_YES = re.compile(
    r"\W*(?:(?:oh|ah|well|um|ok|okay)\W+)?(?:(?:y(?:es|eah?|ep|up)|correct|exactly|indeed|true|absolutely|definitely"
    r"|(?:that|you)(?:['’]?s|['’]re| is| are) (?:right|correct|true|it)|(?:right|i (?:do|am|did|have))(?=[.,!]|$)"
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
_pointers = by_word(_POINTS_BACK.findall)


class Pool:
    """A body of text, indexed when first asked."""

    def __init__(self, *texts: str) -> None:
        self._text = MASK.sub(" ", "\n".join(texts))
        self.names = Names(self._text)

    @cached_property
    def words(self) -> Vocabulary:
        return vocabulary(self._text)

    @property
    def size(self) -> int:
        return len(words(self._text))

    @cached_property
    def numbers(self) -> frozenset[float]:
        return numbers.mentioned(self._text)

    def restated(self, text: str) -> frozenset[str]:
        """The words of a text's names and numbers that it gives, however they are written: "NYC", "thirty-four"."""
        given = [name for name in names_in(text) if self.names.gives(name, text)]
        if (stated := numbers.stated(text)) and all(values & self.numbers for values in stated):
            given += numbers.numerals(text)
        return words(" ".join(given))


class Sources:
    """All that was said in a session, by whom it can speak for. What the assistant says never supports a user."""

    def __init__(self, session: StoredSession) -> None:
        self.messages = session.messages
        self.names = sorted({message.name for message in self.messages if message.name and message.role != "tool"})
        self.speakers = words(" ".join(self.names))
        self._pools: dict[Role, Pool] = {}

    def pool(self, role: Role) -> Pool:
        if role not in self._pools:
            roles = ("user",) if role == "user" else ("user", "assistant")
            texts = [_text(m) for m in self.messages if m.role in roles or (role == "tool" and is_tool_call(m))]
            self._pools[role] = _shared_pool(*texts, *self.names)
        return self._pools[role]


# The windows of a long session index it once.
_shared_pool = lru_cache(maxsize=32)(Pool)


class Evidence:
    """What the statement quoted at `span` may draw on. `date` spells out the time that it gives, as a model might."""

    def __init__(self, sources: Sources, span: Piece, date: str) -> None:
        self.message = sources.messages[span.turn]
        self.speakers = sources.speakers
        self.session = sources.pool(self.message.role)
        self.span, self._sources, self._date = span, sources, date
        text = self.message.content
        start, end = whole_sentences(text, span.start, span.end)
        self._start, self._end = max(start, span.start - _NEAR_CHARS), min(end, span.end + _NEAR_CHARS)
        # The quote, widened to whole sentences, so that cutting off a "not" or an "if" gains nothing.
        self.said = text[self._start : self._end]
        self.following = text[span.end : self._end + _FOLLOWING_CHARS]
        opening = text[: min(self._end, _NEAR_CHARS)]
        is_reply = self.message.role == "user" and len(opening.split()) <= _SHORT_REPLY_WORDS and self._earlier
        # What a short confirmation or answer replies to, and whether it says yes or no to it.
        self.asked, self.agrees = _replied_to(self._earlier[0], self.message, self.said) if is_reply else ("", None)

    @property
    def points_back(self) -> bool:
        """It has a word such as "it", which may stand for something named earlier."""
        return bool(_pointers(self.said))

    @cached_property
    def near(self) -> Pool:
        texts = [self.message.content[max(self._start - _NEAR_CHARS, 0) : self._end + _NEAR_CHARS]]
        for distance, other in enumerate(self._earlier):
            if other.role == "assistant" and self.points_back:
                text = shortened(other.content, 2 * _NEAR_CHARS)
                texts.append(without(text, claims_about_listener(text)))
            elif other.role == "user" and distance < 2:
                texts.append(other.content[-_NEAR_CHARS:])
        return Pool(*texts, self.asked, self._date)

    def pools(self) -> Iterator[Pool]:
        """All that it may draw on, the quickest to read first."""
        yield Pool(self.said)
        yield self.session
        yield self.near

    def gives_name(self, name: str, phrase: str) -> bool:
        return self.session.names.gives(name, phrase) or self.near.names.gives(name, phrase)

    def has_word(self, word: str) -> bool:
        return word in self.session.words or word in self.near.words

    @cached_property
    def _earlier(self) -> list[Message]:
        before = (self._sources.messages[turn] for turn in range(self.span.turn - 1, -1, -1))
        return list(islice(filter(is_speech, before), CONTEXT_TURNS))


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

"""What a statement may draw on, by who spoke and how near it is to the quote."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

from memkiln.extractors.grounding import numbers
from memkiln.extractors.grounding.attribution import claims_about_listener
from memkiln.extractors.grounding.names import Names, names_in
from memkiln.extractors.grounding.replies import answered
from memkiln.extractors.grounding.scanning import without
from memkiln.extractors.grounding.vocabulary import MASK, Vocabulary, words
from memkiln.extractors.interface import Piece
from memkiln.extractors.sentences import whole_sentences
from memkiln.extractors.windows import CONTEXT_TURNS, is_tool_call, shortened, spoken_before
from memkiln.schemas.transcript import Message, Role, StoredSession
from memkiln.text import by_word

# How far around a quote its own turn, and each turn near it, counts as near.
_NEAR_CHARS = 1200
_FOLLOWING_CHARS = 40
_POINTS_BACK = re.compile(
    r"\b(?:it|that|this|those|these|them|they|there|one|he|she|him|her|both|same|former|latter|option|first|second|last"
    r"|eso|ese|esa|lo|allí|das|es|dort|ça|cela|celui|isso|esse|questo|dat|это|его|там)\b|[那这它]|そ[れこの]|これ",
    re.I,
)
_pointers = by_word(_POINTS_BACK.findall)


class Pool:
    """A body of text, indexed when first asked."""

    def __init__(self, *texts: str) -> None:
        self._texts = [MASK.sub(" ", text) for text in texts]
        self._text = "\n".join(self._texts)
        self.names = Names(self._text)

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary(*self._texts)

    @cached_property
    def numbers(self) -> frozenset[float]:
        return numbers.mentioned(self._text)

    def has_words(self, count: int) -> bool:
        """So many different ones, or more. The first text alone often has."""
        first = self._texts[0]
        return (first.isascii() and len(words(first)) >= count) or len(words(self._text)) >= count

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
        self.quoted = Pool(self.said)
        self.following = text[span.end : self._end + _FOLLOWING_CHARS]
        self.asked, self.agrees = answered(sources.messages, Piece(span.turn, self._start, self._end))

    @property
    def points_back(self) -> bool:
        """It has a word such as "it", which may stand for something named earlier."""
        return bool(_pointers(self.said))

    @cached_property
    def near(self) -> Pool:
        texts = [self.message.content[max(self._start - _NEAR_CHARS, 0) : self._end + _NEAR_CHARS]]
        messages = self._sources.messages
        for distance, turn in enumerate(islice(spoken_before(messages, self.span.turn), CONTEXT_TURNS)):
            other = messages[turn]
            if other.role == "assistant" and self.points_back:
                text = shortened(other.content, 2 * _NEAR_CHARS)
                texts.append(without(text, claims_about_listener(text)))
            elif other.role == "user" and distance < 2:
                texts.append(other.content[-_NEAR_CHARS:])
        return Pool(*texts, self.asked, self._date)

    def pools(self) -> Iterator[Pool]:
        """All that it may draw on, the quickest to read first."""
        yield self.quoted
        yield self.session
        yield self.near

    def gives_name(self, name: str, phrase: str) -> bool:
        return self.session.names.gives(name, phrase) or self.near.names.gives(name, phrase)

    def has_word(self, word: str) -> bool:
        return word in self.session.words or word in self.near.words


def _text(message: Message) -> str:
    return f"{message.name or ''} {message.content}" if message.role == "tool" else message.content

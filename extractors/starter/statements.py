"""Which clauses may be worth keeping, whom they are about, and whether they state, instruct, owe or retract."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from memkiln.extractors.grounding.forgetting import asks_to_forget
from memkiln.extractors.interface import Piece
from memkiln.extractors.starter.clauses import LONGEST_CLAUSE, Clause, clauses_of
from memkiln.extractors.starter.language import Language
from memkiln.extractors.starter.people import Cast, Someone
from memkiln.extractors.windows import CONTEXT_TURNS, is_speech
from memkiln.schemas.basics import USER
from memkiln.schemas.transcript import Message, StoredSession
from memkiln.text import content_words

Mood = Literal["fact", "instruction", "task", "done"]

_SHORT_ANSWER_WORDS = 4


@dataclass(frozen=True)
class Statement:
    piece: Piece
    # It stands alone, in the speaker's words and person.
    text: str
    language: Language
    mood: Mood = "fact"
    # Whom it is about, if not the speaker, and the words that follow their mention.
    about: Someone | None = None
    of_them: str = ""
    forget: bool = False
    # It only names a thing to forget ("my address"), and says nothing of it.
    is_phrase: bool = False

    @property
    def predicate(self) -> str:
        return self.of_them or self.language.replaced("predicate", self.text)

    @property
    def is_about_a_pet(self) -> bool:
        return self.about is not None and self.about.is_pet

    @property
    def subject(self) -> str:
        """A pet is its owner's fact, so that all that is said of it can merge."""
        return self.about.subject if self.about and not self.about.is_pet else USER


def statements(session: StoredSession, turns: set[int]) -> Iterator[Statement]:
    """A turn reads the same whichever others are asked for, so a session that grew ends like one that came whole."""
    spoken = [turn for turn, message in enumerate(session.messages) if is_speech(message)]
    speakers: dict[str | None, _Speaker] = {}
    for place, turn in enumerate(spoken):
        message = session.messages[turn]
        if message.role == "user" and turn <= max(turns, default=-1):
            earlier = [session.messages[other] for other in spoken[max(place - CONTEXT_TURNS, 0) : place]]
            found = speakers.setdefault(message.name, _Speaker()).read(turn, message, earlier)
            # What one person tells another to do is no instruction for an assistant.
            is_to_a_person = bool(earlier) and earlier[-1].role == "user" and earlier[-1].name != message.name
            if turn in turns:
                yield from (said for said in found if said.mood != "instruction" or not is_to_a_person)


@dataclass
class _Speaker:
    cast: Cast = field(default_factory=Cast)
    # What "forget that" and "I meant" refer to, and whether anything else was said since.
    latest: list[Statement] = field(default_factory=list)
    has_moved_on: bool = False

    def read(self, turn: int, message: Message, earlier: list[Message]) -> list[Statement]:
        context = " ".join(other.content[-LONGEST_CLAUSE:] for other in earlier)
        is_reply = bool(earlier) and (earlier[-1].role, earlier[-1].name) != (message.role, message.name)
        found: list[Statement] = []
        self.cast.next_turn()
        for place, clause in enumerate(clauses_of(message.content, context)):
            if is_reply and not place:
                clause = _as_answer(clause, earlier[-1].content[-LONGEST_CLAUSE:])
            own = list(self._read(Piece(turn, clause.start, clause.end), clause))
            self.cast.hear(clause.text, clause.language)
            self.has_moved_on = not own
            if own and not own[0].forget:
                self.latest = own
            found += own
        return list(dict.fromkeys(found))

    def _read(self, piece: Piece, clause: Clause) -> Iterator[Statement]:
        language, text = clause.language, clause.text
        if request := language.opens("forget", text) or language.find("later_forget", text):
            yield from self._to_forget(piece, text[request.end() :].strip(" ,:"), language)
            return
        if asks_to_forget(text) and not language.find("standing", text):
            # Its object is unclear, and keeping its words would do the opposite of what it asks.
            return
        if (correction := language.opens("correction", text)) and self.latest:
            text = _corrected(self.latest[-1], text[correction.end() :].strip(" ,"))
        statement = self._statement(piece, text, language, clause.is_question)
        if statement:
            yield statement
        if not language.find("unreal", text) or clause.is_question:
            for aside in _asides(text, language, statement):
                yield Statement(piece, aside, language)

    def _statement(self, piece: Piece, text: str, language: Language, is_question: bool) -> Statement | None:
        if _is_vague(text, language):
            return None
        if language.find("standing", text) and (not is_question or language.opens("polite", text)):
            return Statement(piece, language.replaced("instructions", text), language, "instruction")
        if is_question and not language.opens("reminder", text):
            return None
        text = self.cast.resolved(language.replaced("reminders", text), language)
        if language.find("unreal", text) or language.find("listener", text) or language.find("chatter", text):
            return None
        if about := self.cast.subject_of(text, language):
            if not content_words(about[1]):
                return None
            return Statement(piece, text, language, about=about[0], of_them=about[1])
        if not language.find("personal", text):
            return None
        mood: Mood = "done" if language.find("done", text) else "task" if language.find("task", text) else "fact"
        return Statement(piece, text, language, mood)

    def _to_forget(self, piece: Piece, wanted: str, language: Language) -> Iterator[Statement]:
        names_the_past = language.find("what_was_said", wanted) is not None
        thing = language.replaced("forgetting", wanted).strip(" ,:")
        if language.is_all("that", thing) or (not thing and names_the_past):
            if names_the_past or not self.has_moved_on:
                yield from (replace(said, piece=piece, forget=True) for said in self.latest[-1:])
        elif language.find("asserts", thing) and not language.opens("question", thing):
            statement = self._statement(piece, language.replaced("full_forms", thing), language, False)
            yield replace(statement or Statement(piece, thing, language), forget=True)
        elif content_words(thing) and (names_the_past or language.find("forgettable", wanted)):
            someone, rest = self.cast.subject_of(thing, language, whole=False) or (None, "")
            yield Statement(piece, thing, language, about=None if rest else someone, forget=True, is_phrase=True)


def _is_vague(text: str, language: Language) -> bool:
    """One word is enough if it is the whole point: "I am vegan", but not "I love it"."""
    telling = [word for word in content_words(text) if not language.is_all("vague", text[word.start : word.end])]
    return not telling or (len(telling) == 1 and language.find("vague", text[telling[0].end :]) is not None)


def _asides(text: str, language: Language, statement: Statement | None) -> Iterator[str]:
    """What a clause takes for granted. Where the clause is kept, only what can be replaced needs its own memory."""
    for pattern, wording in language.table("replaceable_asides" if statement else "asides").items():
        for found in language.compiled(pattern).finditer(text):
            yield found.expand(wording)


def _as_answer(clause: Clause, previous: str) -> Clause:
    """A bare "Lisbon" after "Where do you live?" is "I live in Lisbon"."""
    language, text = clause.language, clause.text
    is_bare = len(text.split()) <= _SHORT_ANSWER_WORDS and not language.find("no_answer", text)
    question = re.search(r"[^.!?]*(?=\?\W*$)", previous)
    if is_bare and question and not clause.is_question:
        for attribute in language.table("attributes").values():
            if "answer" in attribute and language.compiled(attribute["asked"]).search(question[0]):
                return replace(clause, text=attribute["answer"].format(language.replaced("answers", text)))
    return clause


def _corrected(mistaken: Statement, meant: str) -> str:
    """The statement with its last name or number replaced. Anything longer is a statement of its own."""
    language = mistaken.language
    for cue in ("NUMBER", "NAME"):
        slips = [found for found in language.all(cue, mistaken.text) if found.start()]
        if slips and language.is_all(cue, meant):
            return mistaken.text[: slips[-1].start()] + meant + mistaken.text[slips[-1].end() :]
    return meant

"""Cuts a turn into clauses that each say one thing, and leaves out what the speaker does not mean or did not write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from memkiln.extractors.sentences import sentence_starts
from memkiln.extractors.starter.language import Language, detect
from memkiln.privacy.pasted import is_pasted

LONGEST_CLAUSE = 300
# How far past a comma to look for the start of a clause.
_LOOKAHEAD = 80
_BREAK = re.compile(r"(?:[,;:)]|\.{2,}|…)\s+|\s?[-–]+\s(?!and|or)|\s?[—(]\s?|[，；]|\s")
_OPENING = re.compile(r"[^\w\"“„«`\[¿#$]*")
_CLOSING = re.compile(r"(?:[^\w\"”“»'`\]%+#]|(?<=[:;])[DPp])*$")
_ASKS = re.compile(r"[?？؟]\W*$|[吗呢か]。?\s*$")
_CODE = re.compile(r"[{}]|\w\(.*\)|[=!]=|\w = |=>|::|^\s*(?://|\$ |>>>)")


@dataclass(frozen=True)
class Clause:
    start: int
    end: int
    # In full words, with any subject that it borrows from the clause before.
    text: str
    language: Language
    is_question: bool = False


def clauses_of(turn: str, context: str) -> list[Clause]:
    """`context` tells the language where the turn is too short to."""
    turn = turn.replace("’", "'")
    usual = detect([turn[: 10 * LONGEST_CLAUSE], context])
    found: list[Clause] = []
    last_sentence = 0
    for start, end in pairwise(sentence_starts(turn)):
        sentence = turn[start:end].rstrip()
        language = usual if len(sentence.split()) < 5 else detect([sentence, turn[: 10 * LONGEST_CLAUSE], context])
        if joke := language.find("joke", sentence):
            # "Just kidding" takes back its own sentence so far, or else the one before.
            if len(sentence[: joke.start()].split()) < 3:
                del found[last_sentence:]
            start += joke.end()
        last_sentence = len(found)
        if language.opens("sarcasm", sentence):
            continue
        for clause in _in_sentence(turn, start, end, language):
            if language.find("make_believe", clause.text):
                return found
            if language.opens("supposing", clause.text) and not language.find("standing", clause.text):
                break
            if not (is_pasted(turn, clause.start, clause.end) or _CODE.search(clause.text)):
                is_move = language.find("move", sentence[: 2 * LONGEST_CLAUSE]) is not None
                found.append(
                    replace(clause, text=language.replaced("after_a_move", clause.text)) if is_move else clause
                )
    return found


def _in_sentence(turn: str, start: int, end: int, language: Language) -> Iterator[Clause]:
    asks = _ASKS.search(turn[max(start, end - _LOOKAHEAD) : end]) is not None
    stretches = list(_stretches(turn, start, end, language))
    first, comma = stretches[-1][0], turn.rfind(", ", stretches[-1][0], end)
    # "I love hiking, any good trails?" asks only after its last comma.
    if asks and comma > 0 and language.opens("personal", turn[first:comma][:LONGEST_CLAUSE]):
        stretches[-1:] = (first, comma), (comma + 2, end)
    for first, last in stretches:
        if last - first > LONGEST_CLAUSE:
            continue
        text = _without_tail(turn[first:last], language)
        is_question = language.opens("question", text) is not None or (
            asks and last == end and not language.find("tag", turn[first:last])
        )
        for clause in _unfolded(first, text, "", language):
            yield replace(clause, is_question=is_question)


def _stretches(turn: str, start: int, end: int, language: Language) -> Iterator[tuple[int, int]]:
    """A clause ends at a comma or a conjunction, if another begins there."""
    start = _past_lead_in(turn, start, end, language)
    for gap in _BREAK.finditer(turn, start, end):
        if gap.start() <= start:
            continue
        link = turn[gap.end() : min(gap.end() + _LOOKAHEAD, end)]
        if gap[0].isspace() and not language.opens("joiner", link):
            continue
        following = _past_lead_in(turn, gap.end(), end, language)
        ahead = turn[following : min(following + _LOOKAHEAD, end)]
        is_consequence = gap[0][0] == "," and language.opens("consequence", link)
        is_hard = gap[0][0] in ";；" or is_consequence or language.opens("question", ahead)
        so_far = turn[start : min(gap.start(), start + LONGEST_CLAUSE)]
        is_lead_up = language.is_all("companion" if gap[0].isspace() else "lead_up", so_far)
        if is_hard or (language.opens("opener", ahead) and not is_lead_up):
            yield start, gap.start()
            start = following
    yield start, end


def _past_lead_in(turn: str, start: int, end: int, language: Language) -> int:
    limit = min(start + LONGEST_CLAUSE, end)
    while True:
        marks = _OPENING.match(turn, start, limit)
        start = marks.end() if marks else start
        words = language.opens("lead_in", turn[start:limit])
        if not words or not words.end():
            return start
        start += words.end()


def _without_tail(text: str, language: Language) -> str:
    while True:
        bare = _CLOSING.sub("", text, count=1)
        tail = language.compiled("{tail}$").search(bare)
        if not tail or not tail.start():
            return bare
        text = bare[: tail.start()]


def _unfolded(start: int, text: str, borrowed: str, language: Language) -> Iterator[Clause]:
    """Gives "I live in Oslo and work at Acme" a subject for each verb."""
    cuts = (
        (cut.start(), cut.end(), head.expand(rule["borrows"]))
        for rule in language.table("continuations").values()
        for cut in language.compiled(rule["at"]).finditer(text)
        if (head := language.compiled(rule["after"]).match(_in_full(borrowed, text[: cut.start()], language)))
    )
    end, following, lent = min(cuts, key=lambda cut: cut[0], default=(len(text), 0, ""))
    if own := _without_tail(text[:end], language):
        yield Clause(start, start + len(own), _in_full(borrowed, own, language), language)
    if following:
        yield from _unfolded(start + following, text[following:], lent, language)


def _in_full(borrowed: str, text: str, language: Language) -> str:
    text = " ".join(f"{borrowed} {text}".split())
    if language.opens("front", text) or language.opens("subjectless", text):
        text = text[:1].lower() + text[1:]
    return language.replaced("full_forms", text)

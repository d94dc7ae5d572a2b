"""Stretches of a sentence that assert nothing, or assert the opposite, or speak of someone else."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from memkiln.extractors.grounding.lexicon import PEOPLE
from memkiln.extractors.sentences import sentence_starts
from memkiln.text import clauses, negation_at, plain

Stretch = tuple[int, int]

_QUESTION_END = re.compile(r"(?:[?？؟][!?\"'”’)]*|[吗呢]。?|[でま]すか。?)\s*$")
_ASKING = r"(?:is|are|am|was|were|do|does|did|can|could|should|would|will|shall|have|has)"
_WH = r"(?:what|where|when|who|whom|why|how|which)"
_UNMARKED_QUESTION = re.compile(
    rf"\s*(?:{_WH}(?:['’]s| {_ASKING})|(?:should|can|could|would|do) (?:i|you))\b[^.!]*$", re.I
)
_QUESTION_OPENS = re.compile(rf"¿|(?:^|[,;:—] ?|\b(?:so|but) )(?:{_WH}|{_ASKING}(?:n['’]t)? (?!not\b))\b", re.I)
_COMMA = re.compile(r"[,;:] | - |[，、；—]")
# What a question takes for granted: "a gift for my daughter Emma", "now that I live in Oslo".
_TAKEN_AS_GIVEN = re.compile(
    r"\b(?:my|our|mis?|mein\w*|mon|ma|mes|meu|minha|mi[oa]|mijn|мо[йяеи]\w*|as an?|for an? \w+ like me"
    r"|(?:since|because|that|given|as|know|mention|say|tell you|told you|when|while|after|before) (?:i|we))\b.*"
    r"|\b(?:i['’](?:m|ve)|we['’](?:re|ve))\b.*|(?:我的|私の|我[妈爸儿女老家]).*",
    re.I,
)
_SUPPOSING = re.compile(
    r"\b(?:what if|(?<!i )(?:suppose|supposing|imagine|pretend)(?= (?:that|i|we|you|my|if|for|to be)\b)|let['’]?s say"
    r"|hypothetically|role-?play|i wish (?:i|we|my)|if only|supongamos|imagina que|ojalá|angenommen|stell dir vor"
    r"|imaginons|supposons|suponha|допустим|представь)\b[^.!?\n]*|(?:假如|假设|假装|仮に)[^。！？\n]*",
    re.I,
)
_CONDITION = re.compile(
    r"(?<!even )\bif (?:i|we|my \w+) (?:ever |only )?(?:were|was|had|won|could|got|became|went|took|\w+ed)\b[^.!?\n]*"
    r"|(?<!even )\bif (?:i|we)\b[^.!?,\n]*|\bsi (?:yo )?\w+(?:iera|ara|uera|iese)\b[^.!?\n]*|\bsi j(?:e |['’])\w+ais\b[^.!?\n]*"
    r"|\bwenn ich [^.!?,\n]{0,80}(?:wäre|hätte|würde)[^.!?\n]*|\bse eu \w+sse\b[^.!?\n]*|\bесли бы[^.!?\n]*"
    r"|(?:如果|要是|もし)[^。！？\n]*",
    re.I,
)
_MAYBE = re.compile(
    r"(?:\b(?:i|we) (?:might|may)(?! have)|\b(?:maybe|perhaps) (?:i|we)['’]ll"
    r"|\b(?:thinking (?:about|of)|considering|dream(?:ing)? (?:of|about)) (?=\w+ing\b))[^.!?,;\n]*",
    re.I,
)
_HEDGE = re.compile(
    r"\b(?:if|would|might|may|could|maybe|perhaps|possibl\w+|wish\w*|want\w*|hop\w+|dream\w*|consider\w*|think\w*|plan\w*"
    r"|interest\w*|open to|whenever|si|wenn|falls|se|если)\b|如果|要是|想|もし|たい",
    re.I,
)
_ABOUT_LISTENER = re.compile(
    r"(?<!suggest )(?<!recommend )(?<!if )(?<!when )(?<!help )(?<!for )(?<!to )"
    r"\b(?:you(?:['’](?:re|ve)| (?!can|could|should|might|may|will|would|must|need|want|to|a |an |the |some|with|for)\w+)"
    r"|your (?:\w+ ){1,3}?(?:is|are|was|has)|the user|tú|usted|vives|eres|tienes|du \w+st|du \w+ \w+ \w+st|vous \w+ez|tu \w+s"
    r"|você)\b[^,.;:!?\n]*|[你您](?:住|是|有|在|喜欢)[^，。！？\n]*",
    re.I,
)
_ABOUT_OTHER = re.compile(
    rf"\s*(?i:my|our) (?:\w+ )?(?:{'|'.join(sorted(PEOPLE))}) (?P<name>[A-Z]\w+ )?(?:just |also |still )?"
    r"(?:is|was|has|had|\w+s|\w+ed)\b"
)
_FIRST_PERSON = re.compile(r"\b(?:I|me|we|us|too|also)\b")
# Negative in form only.
_IDIOM = re.compile(
    r"\b(?:can(?:['’]?t|not) (?:wait|believe|stop|help|get enough|(?:\w+ ){1,3}without)|could(?:n['’]t| not) be"
    r"|not (?:only|just|to mention|gonna lie)|(?:n['’]t|not|never) (?:ever )?(?:forget|miss|give up|stop(?:ped)?)|never been \w+er"
    r"|no (?:doubt|matter|wonder|worries|problem)|why not|no olvides|vergiss nicht|n['’]oublie\w* pas)\b"
    r"|(?:do|did|wo)n['’]t (?:ever )?(?:forget|miss|give up|stop)|不[错仅但过少久]|没错|别忘|不要忘|差不多|なければ(?:ならない|なりません)",
    re.I,
)
# Negative in meaning only.
_NEGATIVE = re.compile(
    r"\b(?:no|none|nothing|nobody|non|without|avoid\w*|dislik\w+|hat(?:e|es|ed|ing)|allerg\w+|intoleran\w+|free|lack\w*"
    r"|un(?:able|\w{3,}(?:ed|ar|y))|struggl\w+|refus\w+|fail\w*|former\w*|ex|used to|anymore|left|leav\w+|sold|lost|ended"
    r"|cancel\w*|dropp\w+|ditch\w*|cut|off|skip\w*|stop\w*|quit\w*|ban\w*|instead|rather|switch\w*|moved|over|done|yet"
    r"|need\w*|still|hardly|rarely|barely|divorc\w+|broke|died|passed|away|fired|resign\w*|retired|vegan|vegetarian\w*"
    r"|veggie|sober|single|wont|cant|sin|ni|evita\w*|odi\w+|dej[éó]|ohne|meide\w*|hass\w+|aufgehört|sans|évite\w*|déteste"
    r"|arrêté|plus|sem|parei|parou|senza|smesso|без|бросил\w*)\b|\b\w+less\b|[戒别別无無忌嫌]|讨厌|避免|过敏|やめ|苦手|なく|なかっ|ず",
    re.I,
)
_TRAILING_NEGATION = re.compile(r"\b(?:nicht|kein\w*|niet|geen|pas|jamais)\b|ない|ません")
_FOND = re.compile(r"\b(?:lik|lov|ador)(?:e|es|ed)\b(?<!s like)|\b(?:enjoy|prefer)s?\b", re.I)
_AVERSE = re.compile(r"\b(?:hat|dislik|loath)(?:e|es|ed)\b|\b(?:detest|avoid)s?\b", re.I)
# A new clause begins, which an earlier "not" does not reach.
_NEW_SCOPE = re.compile(
    r"\b(?:so|since|as|when|until|unless|if|that|which|who|except|than|now|instead|before|after)\b|[()]"
)


def without(text: str, stretches: Iterable[Stretch]) -> str:
    letters = list(text)
    for start, end in stretches:
        letters[start:end] = " " * (end - start)
    return "".join(letters)


def is_question(sentence: str) -> bool:
    return bool(_QUESTION_END.search(sentence[-12:].rstrip()) or _UNMARKED_QUESTION.match(sentence))


def questions(text: str) -> Iterator[Stretch]:
    """What is asked, apart from what the question takes for granted."""
    for start, end in pairwise(sentence_starts(text)):
        sentence = text[start:end]
        if is_question(sentence):
            opening = _QUESTION_OPENS.search(sentence)
            first = opening.start() if opening else max((m.end() for m in _COMMA.finditer(sentence)), default=0)
            given = _TAKEN_AS_GIVEN.search(sentence, first)
            yield start + first, start + given.start() if given else end


def pretences(text: str) -> list[Stretch]:
    return [match.span() for match in _SUPPOSING.finditer(text)]


def conditions(text: str) -> list[Stretch]:
    return [match.span() for pattern in (_CONDITION, _MAYBE) for match in pattern.finditer(text)]


def is_hedged(content: str) -> bool:
    return _HEDGE.search(content) is not None


def claims_about_listener(text: str) -> list[Stretch]:
    return [match.span() for match in _ABOUT_LISTENER.finditer(text)]


def claims_about_others(text: str, content: str) -> Iterator[Stretch]:
    """Clauses such as "my sister is vegetarian", unless the content speaks of such a person too."""
    for start, end in clauses(text):
        other = _ABOUT_OTHER.match(text, start, end)
        if other and not _FIRST_PERSON.search(text, start, end):
            named = {word.removesuffix("'s") for word in plain(content).split()}
            if named.isdisjoint({*PEOPLE, "family", "married", plain(other["name"] or "")}):
                yield start, end


def denials(text: str) -> Iterator[Stretch]:
    """From each negation to the end of its clause."""
    if negation_at(text) is None:
        return
    literal = without(text, (match.span() for match in _IDIOM.finditer(text)))
    for start, end in clauses(literal):
        clause = literal[start:end]
        if (negation := negation_at(clause)) is not None:
            new_scope = _NEW_SCOPE.search(clause, negation)
            first = 0 if _TRAILING_NEGATION.search(clause) else negation
            yield start + first, start + new_scope.start() if new_scope else end


def feeling(text: str) -> int:
    """1 if it speaks only of liking, -1 if only of disliking, else 0."""
    return 0 if negation_at(text) is not None else bool(_FOND.search(text)) - bool(_AVERSE.search(text))


def negative_words(text: str) -> set[str]:
    return {word.lower()[:5] for word in _NEGATIVE.findall(text)}

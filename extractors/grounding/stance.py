"""Stretches of a sentence that assert nothing: questions, suppositions and what is over."""

import re
from collections.abc import Iterator
from itertools import pairwise

from memkiln.extractors.grounding.scanning import Cued, Stretch
from memkiln.extractors.sentences import sentence_starts

_QUESTION_END = re.compile(r"(?:[?？؟][!?\"'”’)]*|[吗呢]。?|[でま]すか。?)$")
_ASKING = r"(?:is|are|am|was|were|do|does|did|can|could|should|would|will|shall|have|has)"
_WH = r"(?:what|where|when|who|whom|why|how|which)"
_UNMARKED_QUESTION = re.compile(
    rf"\s*(?:{_WH}(?:['’]s| {_ASKING})|(?:should|can|could|would|do|am) (?:i|you))\b[^.!]*$", re.I
)
_QUESTION_OPENS = re.compile(rf"¿|(?:^|[,;:—] ?|\b(?:so|but|and) )(?:{_WH}|{_ASKING}(?:n['’]t)? (?!not\b))\b", re.I)
_COMMA = re.compile(r"[,;:] | - |[，、；—]")
# What a question takes for granted: "a gift for my daughter Emma", "now that I live in Oslo".
_TAKEN_AS_GIVEN = re.compile(
    r"\b(?:my|our|mis?|mein\w*|mon|ma|mes|meu|minha|mi[oa]|mijn|мо[йяеи]\w*"
    r"|as an?|(?:someone|an? \w+) [^?]{0,60}like me|ya que|porque|weil|da ich|já que|puisque"
    r"|(?:since|because|that|given|as|know|remember|note|mention|say|tell you|told you|when|while|after|before|where"
    r"|considering|which) (?:i|we))\b.*"
    r"|\b(?:i['’](?:m|ve)|we['’](?:re|ve))\b.*|(?:我的|私の|我[妈爸儿女老家]).*",
    re.I,
)
# "Is my dog a beagle?" takes the dog for granted, and asks the rest.
_ASKS_ABOUT_OWN = re.compile(r"\s*(?:is|are|does|should) (?:my|our) \w+(?: (?-i:[A-Z])\w+)?", re.I)
_ASKS_FOR_TEXT = Cued(
    r"\b(?:tell me (?:more )?about|(?:^|(?<=[.!?,] )|(?<=please ))(?:explain|describe|define|write (?:me )?an?))\b"
    r"[^.!?,;\n]*",
    " tell me | explain | describe | define | write ",
)
_SUPPOSING = Cued(
    r"\b(?:what if|(?<!i )(?<!can )(?:suppose|supposing|imagine|pretend|assume)"
    r"(?= (?:that|i|we|you|my|if|for|to be)\b)"
    r"|let['’]?s (?:say|assume)|hypothetically"
    r"|role-?play(?=[:,]| (?:as|that|with me))|i wish (?:i|we|my)|if only|i wonder (?:if|whether)"
    r"|(?:^|(?<=[.!?] ))say (?:i|we)|(?:in|for) (?:a|my|the|this) (?:novel|story|dream)[,:]"
    r"|i dream(?:t|ed) (?:that )?i"
    r"|supongamos|imagina que|ojalá|angenommen|stell dir vor|imaginons|supposons|suponha|допустим|представь)"
    r"(?!\w)[^.!?\n]*|(?:假如|假设|假装|仮に)[^。！？\n]*",
    " what if | suppose | supposing | imagine | pretend | assume | say | hypothetically | role | roleplay | i wish "
    "| if only | i wonder | novel | story | dream | dreamt | dreamed "
    "| supongamos | imagina | ojalá | angenommen | stell dir | imaginons | supposons | suponha "
    "| допустим | представь |假|仮",
)
_CONDITION = Cued(
    r"(?<!even )(?<!know )(?<!sure )\bif (?!i(?:['’]m| am) (?:being )?honest|i re(?:member|call))"
    r"(?:(?:i|we)\b(?: ever| only)?|my \w+(?= (?:were|was|had)\b))"
    r"(?: (?:were|was|had|won|could|got|became|went|took|\w+ed)\b[^.!?\n]*|[^.!?,\n]*+(?!, i (?!will|would)\w))"
    r"|\bsi (?:yo )?(?:me )?\w+(?:iera|ara|uera|iese)\b[^.!?\n]*"
    r"|\bsi j(?:e |['’])\w+ais\b[^.!?\n]*|\b(?:wenn|falls) ich [^.!?\n]{0,80}(?:wäre|hätte|würde)[^.!?\n]*"
    r"|\bse eu \w+sse\b[^.!?\n]*|\bесли бы[^.!?\n]*|(?:如果|要是|もし)[^。！？\n]*",
    " if i | if we | if my | si | wenn ich | falls ich | se eu |если|如果|要是|もし",
)
_MAYBE = Cued(
    r"(?:\b(?:i|we) (?:might|may)(?! have)|\b(?:maybe|perhaps|someday|one day) (?:i|we)['’]ll"
    r"|\b(?:i|we)(?:['’]d| would) (?:love|like) to(?! be called)"
    r"|\b(?:i|we) (?:(?:want|hope|plan) to|(?:almost|nearly)(?= (?:\w+ed|got|took|went|bought)\b))"
    r"|\b(?:thinking (?:about|of)|considering|dream(?:ing)? (?:of|about)) (?=\w+ing\b)"
    r"|\b(?:quizás?|tal vez|talvez|vielleicht|me gustaría|gostaria de)\b|也许|可能会)[^.!?,;\n。，]*",
    " almost | nearly | might| i may| we may| perhaps | maybe | someday | one day |d love to|d like to| want to"
    "| hope to| plan to| thinking about | thinking of | considering | dream of | dream about | dreaming | quizá "
    "| quizás | tal vez | talvez | vielleicht | gustaría | gostaria |也许|可能",
)
_HEDGE = re.compile(
    r"\b(?:if|would|might|may|could|will|maybe|perhaps|possibl\w+|wish\w*|want\w*|hop\w+|dream\w*|consider\w*|think\w*"
    r"|plan\w*|inten[dt]\w*|aim\w*|seek\w*|goal|aspir\w+|desir\w+|keen|eager|look\w*|interest\w*|open to|whenever"
    r"|prefer\w*|likes|almost|nearly|si|wenn|falls|se|если|quizás?|tal vez|talvez|vielleicht|gustaría|gostaria"
    r"|quiere|quer|möchte|überlegt|piensa|pensa)\b|如果|要是|想|也许|可能|考虑|もし|たい",
    re.I,
)
_JOKE = re.compile(
    r"\W*(?:(?:(?:ha)+|lol|no(?! )|nah|ok|i['’]m|哈+)\W*){0,3}"
    r"(?:(?:(?:just |only )?(?:kidding|joking)|jk|es broma|nur (?:ein )?(?:spaß|scherz)|brincadeira)\b|开玩笑|冗談)",
    re.I,
)
_BYGONE = Cued(
    r"\b(?:i|we) (?:just )?(?:(?:used to|turned down)\b[^.!?,;\n]*?(?=[.!?,;\n]|$| (?:but|and|now|before|until|for)\b)"
    r"|left (?-i:[A-Z])\w+)",
    " used to | turned down | left ",
)
_PRESENT = re.compile(r"(?:(?:the )?user )?(?:is|has|(?!was)\w+s)\b(?! (?:an? )?(?:former|ex|\w+ed|been|had))", re.I)


def is_question(sentence: str) -> bool:
    return bool(_QUESTION_END.search(sentence.rstrip()[-6:]) or _UNMARKED_QUESTION.match(sentence))


def questions(text: str) -> Iterator[Stretch]:
    """What is asked, apart from what the question takes for granted."""
    for start, end in pairwise(sentence_starts(text)):
        sentence = text[start:end]
        if is_question(sentence):
            if own := _ASKS_ABOUT_OWN.match(sentence):
                first = own.end()
            elif opening := _QUESTION_OPENS.search(sentence):
                first = opening.start()
            else:
                first = max((comma.end() for comma in _COMMA.finditer(sentence)), default=0)
            yield _up_to_the_given(text, start + first, end)


def topics_asked_for(text: str) -> list[Stretch]:
    """What "tell me about" or "write a poem on" is followed by."""
    return [_up_to_the_given(text, *stretch) for stretch in _ASKS_FOR_TEXT.stretches(text)]


def pretences(text: str) -> list[Stretch]:
    return _SUPPOSING.stretches(text)


def speculations(text: str) -> list[Stretch]:
    """The pretences that cannot be meant as an order."""
    return [
        match.span() for match in _SUPPOSING.matches(text) if not match[0].lower().startswith(("assume", "pretend"))
    ]


def conditions(text: str) -> list[Stretch]:
    return _CONDITION.stretches(text) + [_up_to_the_given(text, *each, skip=3) for each in _MAYBE.stretches(text)]


def is_hedged(content: str) -> bool:
    return _HEDGE.search(content) is not None


def takes_back(following: str) -> bool:
    """The words after a quote begin with "just kidding"."""
    return _JOKE.match(following) is not None


def bygones(text: str, content: str) -> list[Stretch]:
    """What "used to" be, if the content is in the present."""
    found = _BYGONE.stretches(text)
    return found if found and _PRESENT.match(content) else []


def _up_to_the_given(text: str, start: int, end: int, skip: int = 0) -> Stretch:
    given = _TAKEN_AS_GIVEN.search(text, start + skip, end)
    return start, given.start() if given else end

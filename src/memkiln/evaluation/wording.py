"""What the scorer knows about language. It is kept apart from the pipeline's grounding, which it has to judge."""

import re
from functools import lru_cache

from memkiln import text

# Words of one line state the same relation.
_SYNONYMS = """
live reside based move relocate settle emigrate home located address vivo vive mudé mudó wohne wohnt lebe lebt
work job employed employer employee join career profession occupation trabajo trabaja arbeite arbeitet
like love enjoy prefer preference favourite favorite fan fond keen adore choose gusta encanta mag liebe liebt
visit trip travel travelled holiday vacation went go goes going gone attend return
need must should remind
finish finished done complete
answer reply respond response
short brief concise
give gave given provide show
buy bought purchase
run ran
speak spoke fluent
learn study
afraid scared terrified fear frightened
mother mum mom
father dad
child children kid
wife husband spouse married
partner girlfriend boyfriend dating
write wrote written
take took taken
make made
win won
break broke broken
send sent
pay paid
use utilize
2 two zwei
3 three tres drei
4 four cuatro vier
5 five cinco fünf
6 six seis sechs
"""
# Words that frame a statement and claim nothing themselves.
_FRAMING = """
currently current recently recent new newly named name called known got get own owns person someone one year old age
aged always usually regularly typically generally often please want wants would ask asks request assistant said says
mention state identifies follow follows diet city town company anymore longer no not never don't doesn't didn't isn't
can't cannot won't stand instead rather over only fully actually finally already again all every each anyone per via
successfully once previously formerly used plan intend ago last next today yesterday day week month time pet suffer set
it's he's she's that's we'll sure ensure include keep after before during since because both such should
start become became switch daily mostly mainly primarily stop quit
music language sport instrument medication cuisine
tengo tiene soy ahora ya llama llamado llamada siempre habe bin jetzt bei nach namens heißt ihr ihre sein seine immer
"""
_KIN = """sister brother mother father son daughter wife partner friend colleague coworker boss manager neighbour
neighbor cousin aunt uncle niece nephew grandmother grandfather grandma grandpa roommate flatmate parent child dog cat
hermano hermana madre padre hijo hija amigo amiga bruder schwester mutter vater sohn tochter freund freundin"""
MONTH_NAMES = "january|february|march|april|may|june|july|august|september|october|november|december"

_AVERSION = re.compile(
    r"\b(?:hat(?:e[sd]?|ing)(?= [a-z])|dislik\w+|detest\w*|avoid\w*|without|can(?:'t|not) stand|odi[ao]|hass\w+)\b",
    re.I,
)
_INTENT = re.compile(
    r"\b(?:plan\w*|will|going to|intend\w*|hop(?:e|es|ing)|wish\w*|dream\w*|might|consider\w*|thinking|wants? to"
    r"|would (?:like|love) to|about to|next|upcoming|if|planea|quiere|plant|möchte)\b|'ll\b",
    re.I,
)
_FORMER = re.compile(r"\b(?:used to|former\w*|previous\w*|antes|früher|(?:their|my|user.s) old|was an?)\b", re.I)
# "Is employed" is in the present.
_PAST = re.compile(
    r"\b(?<!\bis )(?<!\bam )(?<!'m )(?:\w{2,}[^\We]ed|was|were|had|did|done|sent|paid|wrote|grew|bought|ago)\b", re.I
)
_NO_VERB = re.compile(r"going to (?=[a-z])|\bg(?:ave|iven) up\b|\bgo(?:es)? (?=[a-z]+ing\b|by\b)", re.I)
_OPEN = re.compile(r"\b(?:needs?|ha(?:s|ve)) to\b|\bmust\b", re.I)

_CANONICAL = {stem: text.stem(line.split()[0]) for line in _SYNONYMS.strip().splitlines() for stem in text.stems(line)}
_FRAME = text.stems(_FRAMING) - set(_CANONICAL)


def sense(stem: str) -> str:
    """One stem for all the synonyms of a word. Empty for a word that claims nothing."""
    return "" if stem in _FRAME else _CANONICAL.get(stem, stem)


@lru_cache(maxsize=8192)
def ordered_senses(sentence: str) -> tuple[str, ...]:
    """A dislike has the sense of a liking: `denies` tells them apart."""
    words = text.content_words(_AVERSION.sub("like", _NO_VERB.sub("", sentence)))
    return tuple(found for word in words if (found := sense(word.stem)))


def senses(*sentences: str | None) -> frozenset[str]:
    return frozenset(found for sentence in sentences for found in ordered_senses(sentence or ""))


KIN = senses(_KIN)
MONTHS = senses(MONTH_NAMES)
LIKING = senses("like")
RELATIONS = senses("live work visit like speak learn")


def names_and_numbers(sentence: str) -> frozenset[str]:
    """Its figures, and its capitalised words that do not open a sentence."""
    marked = (
        word.stem
        for word in text.content_words(sentence)
        if sentence[word.start].isdigit()
        or (sentence[word.start].isupper() and sentence[: word.start].rstrip()[-1:] not in ("", *".!?¿¡:"))
    )
    return frozenset(filter(None, map(sense, marked)))


def denies(sentence: str, about: frozenset[str]) -> bool:
    """Whether it negates, or voices dislike of, any of these senses."""
    sentence = _AVERSION.sub("not", sentence)
    words = (sentence[word.start : word.end] for word in text.content_words(sentence) if sense(word.stem) in about)
    return any(text.denies(sentence, word) for word in words)


def words_before(sentence: str, about: frozenset[str]) -> list[str]:
    """The words, in lower case, up to the first one that has any of these senses."""
    starts = (word.start for word in text.content_words(sentence) if sense(word.stem) in about)
    return text.plain(sentence[: next(starts, 0)]).split()


def is_negative(sentence: str) -> bool:
    return text.negation_at(_AVERSION.sub("not", sentence)) is not None


def is_intent(sentence: str) -> bool:
    return _INTENT.search(sentence) is not None


def is_former(sentence: str) -> bool:
    return _FORMER.search(sentence) is not None


def is_past(sentence: str) -> bool:
    return is_former(sentence) or _PAST.search(sentence) is not None


def is_open_task(sentence: str) -> bool:
    return _OPEN.search(sentence) is not None

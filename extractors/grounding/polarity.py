"""Whether a statement affirms what its quote denies, or the reverse."""

import re
from collections.abc import Iterator, Sequence

from memkiln.extractors.grounding.lexicon import FRAMES
from memkiln.extractors.grounding.scanning import Cued, Stretch, without
from memkiln.extractors.grounding.vocabulary import rests_on, vocabulary, words
from memkiln.text import clauses, negation_at

# Negative in form only.
_IDIOM = Cued(
    r"\b(?:can(?:['’]?t|not) (?:wait|believe|stop|help|get enough)|could(?:n['’]t| not) be"
    r"|(?:never|\w*not|\w+n['’]t) (?:\w+ ){1,3}without"
    r"|not (?:only|just|to mention|gonna lie)|(?:not|never) (?:ever )?(?:forget|miss|give up|stop(?:ped)?)"
    r"|(?:do|did|wo)n['’]t (?:ever )?(?:forget|miss|give up|stop)|never been \w+er|never thought|don['’]t mind"
    r"|no (?:doubt|matter|wonder|worries|problem)|why not|no olvides|vergiss nicht|n['’]oublie\w* pas)\b"
    r"|不[错仅但少久]|不过(?!敏)|没错|别忘|不要忘|差不多|なければ(?:ならない|なりません)",
    " wait | believe | stop | stopped | help | get enough | could | couldn | without | not only | not just "
    "| not to mention | not gonna | forget | miss | give up | never been | never thought | mind | no | why not "
    "| vergiss | oublie|不|没|别|なければ",
)
# Negative in meaning only.
_NEGATIVE = re.compile(
    r"\b(?:no|none|nothing|nobody|non|without|avoid\w*|dislik\w+|hat(?:e|es|ed|ing)|allerg\w+|intoleran\w+|free|lack\w*"
    r"|un(?:able|\w{3,}(?:ed|ar|y))|struggl\w+|refus\w+|fail\w*|former\w*|ex|used to|anymore|left|leav\w+|sold|lost"
    r"|ended|cancel\w*|dropp\w+|ditch\w*|cut|off|skip\w*|stop\w*|quit\w*|ban(?:ned|s)?|instead|rather|switch\w*|moved"
    r"|prefers(?= \w+ to )|over|done|yet|need\w*|still|hardly|rarely|barely|divorc\w+|broke|died|passed"
    r"|away|fired|resign\w*|retired|vegan|vegetari\w+|veggie|sober|single|wont|cant"
    r"|sin|ni|evita\w*|odi\w+|dej[éó]|ohne|meide\w*|hass\w+|aufgehört|sans"
    r"|évite\w*|déteste|arrêté|plus|sem|parei|parou|senza|smesso|без|бросил\w*|\w{3,}(?<!un)less)\b"
    r"|[戒别別无無忌嫌素]|讨厌|避免|过敏|やめ|苦手|なく|なかっ|ず|ベジタリアン",
    re.I,
)
# It was so once, so a statement in the past tense may affirm it.
_CEASED = re.compile(
    r"\b(?:longer|more|anymore|stopped|quit|gave|given|now|ya|mehr|mais|plus|больше)\b|不再|了|もう", re.I
)
_TRAILING_NEGATION = re.compile(r"\b(?:nicht|kein\w*|niet|geen|pas|jamais)\b|ない|ません")
# A new clause begins, which an earlier "not" does not reach.
_NEW_SCOPE = re.compile(
    r"\b(?:so|since|as|when|until|unless|if|(?<!true )(?<!think )that|which|who|except|than|now|instead|before|after"
    r"|just|only|told|mention\w*|sino|sondern|without|being|(?:in|at|on) my|my \w+ (?=[A-Z])"
    r"|(?<!think )(?<!that )(?<!say )(?<!sure )(?<!believe )I)\b|[()]"
)
# "I gave up coffee for tea" ends only the coffee.
_CEASES = re.compile(r"(?:quit|stopped|g[ai]ven? up) .*?(?= (?:for|to) )", re.I)
_FOND = re.compile(r"\b(?:lik|lov|ador)(?:e|es|ed)\b(?<!s like)|\b(?:enjoy|prefer)s?\b|encanta|\bliebe?t?\b|喜欢|好き")
_AVERSE = Cued(
    r"\b(?:(?:hat|dislik|loath)(?:e|es|ed)|(?:detest|avoid)s?|odi[oa]|hass[et])\b|讨厌|嫌い",
    " hate| dislike| loathe| detest| avoid| odio | odia | hass|讨厌|嫌い",
)
_MEATLESS = Cued(r"\bveg(?:etari|an|gie)", " vegetari| vegan| veggie")


def is_flipped(said: str, content: str, claims: Sequence[frozenset[str]], *, is_over: bool, is_pending: bool) -> bool:
    """`claims` are sets of the content's words that each need support, all of its key words first.

    `is_over`: the content is about the past. `is_pending`: it is a task, which "I haven't yet" supports.
    """
    keys = claims[0]
    if rests_on(keys, said, _opposite_feelings(said, content)):
        return True
    denied, denies = list(_denials(said)), list(_denials(content))
    if denies:
        return _denies_what_is_said(said, content, keys - words(without(content, denies)), denied)
    if _MEATLESS.matches(content) and "meat" in words(said) and not is_negative(said):
        return True
    if not denied or is_pending or (is_over and _CEASED.search(said)):
        return False
    if not any(rests_on(claim, said, denied) for claim in claims):
        return False
    return not _negative_words(content) - _negative_words(said) and 2 * len(vocabulary(said).among(keys)) >= len(keys)


def is_negative(text: str) -> bool:
    return negation_at(text) is not None or bool(_negative_words(text))


def _denies_what_is_said(said: str, content: str, negated: frozenset[str], denied: list[Stretch]) -> bool:
    gone = vocabulary(said).said(negated)
    if not gone or _negative_words(said) - _negative_words(content):
        return False
    # "I haven't been there" may deny anything.
    return not any(not words(said[a:b]) - FRAMES or vocabulary(said[a:b]).among(gone) for a, b in denied)


def _denials(text: str) -> Iterator[Stretch]:
    """From each negation to the end of its clause."""
    if negation_at(text) is None:
        return
    literal = without(text, _IDIOM.stretches(text))
    for start, end in clauses(literal):
        clause = literal[start:end]
        if (negation := negation_at(clause)) is not None:
            new_scope, ceased = _NEW_SCOPE.search(clause, negation), _CEASES.match(clause, negation)
            last = min(new_scope.start() if new_scope else len(clause), ceased.end() if ceased else len(clause))
            first = 0 if _TRAILING_NEGATION.search(clause) else negation
            yield start + first, start + last


def _opposite_feelings(said: str, content: str) -> list[Stretch]:
    """The clauses that speak of liking where the content speaks of disliking, or the reverse."""
    if not (_AVERSE.matches(said) or _AVERSE.matches(content)):
        return []
    return [(start, end) for start, end in clauses(said) if _feeling(said[start:end]) * _feeling(content) < 0]


def _feeling(text: str) -> int:
    return 0 if negation_at(text) is not None else bool(_FOND.search(text.lower())) - bool(_AVERSE.matches(text))


def _negative_words(text: str) -> set[str]:
    return {word.lower()[:5] for word in _NEGATIVE.findall(text)}

"""Words, clauses and negation: what code alone can tell about a sentence."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from py_rust_stemmers import SnowballStemmer

from memkiln.cues import Cues

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_LETTERS = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])+"
# In scripts without spaces each character stands for a word.
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTERS}(?:['’][^\W_{_UNSPACED}]+|[+#]+)?")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+|[+#]+)?")
_LONGEST_WORD = 24
_REMEMBERED_WORDS = 65536
_CLAUSE_BREAK = re.compile(
    r"[.!?;:,]+(?=\s|$)|[\n。！？；，、—]|\s-\s"
    r"|\b(?=[ABMPTUWabmptuw])(?i:and|but|because|though|although|while|pero|aber|mais|mas|und)\b"
)
_NEGATION = re.compile(
    r"\b(?:not|never|cannot|nor|neither|no longer|no more|stopped|quit|gave up|given up|dont|doesnt|didnt|isnt"
    r"|nicht|kein\w*|nie|nunca|não|nao|pas|jamais|non(?!-)|niet|geen|не|нет)\b|n['’]t\b"
    r"|不(?![错錯]|[过過](?!敏))|[没沒않없]|\b[안못] |ない|なかった|ではなく|ません",
    re.I,
)
# In Portuguese "no" means "in the".
_BARE_NO = re.compile(r"\b[Nn]o (?=[a-zá-ú])")
_NEGATION_CUES = Cues(
    " no | not | never | cannot | nor | neither | stopped | quit | gave up | given up | dont | doesnt | didnt | isnt "
    "| nicht | kein| nie | nunca | não | nao | pas | jamais | non | niet | geen | не | нет | t "
    "|不|没|沒|않|없|안 |못 |ない|なかった|ではなく|ません"
)
_PORTUGUESE = re.compile(r"[ãõç]|\b(?:é|em|uma?|da|dos|com|eu|meu|minha|mor[ao]|trabalh\w+|estud[ao]|gost[ao])\b", re.I)
_FILLER = frozenset(
    """a about also am an and any are as at be been being but by can could did do does for from had has have having he
    her hers herself him himself his how i i'd i'll i'm i've if in into is it its just me mine my myself now of on or
    our ours out really she so some still than that the their theirs them themselves then there these they they're
    this those to too up us user very was we we're we've were what when where which while who will with would you
    you're your
    al con de del el ella en es está la las le lo los mi mis para por que se su sus un una usuario usuaria y yo
    da das do dos e ela ele em eu meu minha na o os um uma é
    am auf das dem den der die ein eine einen er hat ich im ist mein meine mit sie und von zu nutzer benutzer
    au du elle est et il je les ma mes mon sa ses une à utilisateur
    的 了 我 是 在 和 也 他 她 用 户 の は が を に で と す ま た 私""".split()  # noqa: SIM905
)
_STEM_LENGTH = 6
_stemmer = SnowballStemmer("english")


class Word(NamedTuple):
    start: int
    end: int
    stem: str


def plain(text: str) -> str:
    """Lower case, without Latin accents, punctuation or extra space."""
    if text.isascii():
        return " ".join(_ASCII_WORD.findall(text.lower()))
    return " ".join(_unaccented(word) for word in _WORD.findall(text))


def content_words(text: str) -> list[Word]:
    """The words that carry meaning, with their places."""
    return [Word(*match.span(), found) for match in _WORD.finditer(text) if (found := stem(match[0]))]


class _Readings(dict[str, tuple[str, ...]]):
    """What `read` makes of each word, worked out when first asked."""

    def __init__(self, read: Callable[[str], Iterable[str]]) -> None:
        self._read = read

    def __missing__(self, word: str) -> tuple[str, ...]:
        if len(self) >= _REMEMBERED_WORDS:
            self.clear()
        bare = word.rstrip(".,!?")
        found = self[word] = tuple(self._read(word)) if bare == word else self[bare]
        return found


def by_word(read: Callable[[str], Iterable[str]]) -> Callable[[str], frozenset[str]]:
    """For a reading that never looks across a space, nor at the marks that end a word: each word is read once."""
    read_word = _Readings(read).__getitem__

    def read_text(text: str) -> frozenset[str]:
        spaced = text.split()
        if len(text) > _LONGEST_WORD * len(spaced):
            return frozenset(read(text))
        return frozenset(chain.from_iterable(filter(None, map(read_word, spaced))))

    return read_text


@lru_cache(maxsize=8192)
@by_word
def stems(text: str) -> Iterable[str]:
    return filter(None, map(stem, _words(text)))


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """A rough stem, short enough to match across inflections in most languages. Empty for a filler word."""
    whole = whole_stem(word)
    return whole[:_STEM_LENGTH] if whole.isalpha() else whole


@lru_cache(maxsize=65536)
def whole_stem(word: str) -> str:
    """A stem that keeps long names apart. Empty for a filler word."""
    lowered = word.casefold().replace("’", "'").removesuffix("'s")
    return "" if lowered in _FILLER else str(_stemmer.stem_word(_unaccented(lowered)))


@by_word
def whole_stems(text: str) -> Iterable[str]:
    return filter(None, map(whole_stem, _words(text)))


def clauses(text: str) -> list[tuple[int, int]]:
    """The start and end of each stretch between punctuation and conjunctions."""
    edges = [0, *(edge for match in _CLAUSE_BREAK.finditer(text) for edge in match.span()), len(text)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if text[start:end].strip()]


def negation_at(text: str) -> int | None:
    """Where the first negating word stands."""
    if not _NEGATION_CUES.occur_in(text):
        return None
    found = _NEGATION.search(text) or _BARE_NO.search(text)
    if found is None or (found.re is _BARE_NO and _PORTUGUESE.search(text)):
        return None
    return found.start()


def denies(text: str, phrase: str) -> bool:
    """Whether every clause that names `phrase` negates it: true of Lisbon in "Lives in Berlin, not Lisbon"."""
    wanted = stems(phrase)
    if not wanted or negation_at(text) is None:
        return False
    verdicts = []
    for start, end in clauses(text):
        clause = text[start:end]
        if wanted <= stems(clause):
            last = max(word for word in content_words(clause) if word.stem in wanted)
            negation = negation_at(clause)
            # German, Japanese and others put the negation after the thing.
            trails = re.search(r"\bnicht\b|\bniet\b|ない|ません", clause) is not None
            verdicts.append(negation is not None and (negation < last.start or trails))
    return bool(verdicts) and all(verdicts)


def estimate_tokens(text: str) -> int:
    """About four ASCII characters to a token, and about a token for every other character."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length


def _words(text: str) -> list[str]:
    return [text] if text.isascii() and text.isalnum() else _WORD.findall(text)


def _unaccented(word: str) -> str:
    word = word.casefold()
    if word.isascii():
        return word.replace("’", "'")
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word))
    return unicodedata.normalize("NFC", bare).replace("’", "'")

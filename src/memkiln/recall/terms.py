"""Keywords, as the numbers that the tables store, so that a reader has no text to split."""

import re
import zlib
from functools import lru_cache
from itertools import chain

from py_rust_stemmers import SnowballStemmer

from memkiln.text import plain, whole_stem

_UNSPACED_RUN = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uac00-\ud7af]{2,}")
_IDEOGRAPH = re.compile("[\u3400-\u9fff\uf900-\ufaff]")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
# "What", "where" and polite endings. In scripts without spaces they would outnumber the terms that matter.
_ASKING = re.compile(
    "为?什么|為?什麼|怎[么麼][样樣]?|哪[里裡儿兒些个個]?|多少|请问|請問|[谁誰吗嗎呢]"
    "|[でま](?:す|した)か?|どこ|どんな|どう|いつ|だれ|なぜ|何|とは|について"
)
# So that "Dog," and "dog" are worked out once.
_NO_PUNCTUATION = bytes.maketrans(b'.,!?;:"()-', b" " * 10)
_LONGEST_WORD = 20
_russian = SnowballStemmer("russian")


def question_terms(question: str) -> frozenset[int]:
    return frozenset(terms(_ASKING.sub(" ", question)) or terms(question))


def terms(text: str) -> list[int]:
    """Stems without filler words. Scripts without spaces give each ideograph, and each pair of characters."""
    # As bytes, which translate ten times as fast.
    bare = text.encode(errors="surrogatepass").translate(_NO_PUNCTUATION).decode(errors="surrogatepass")
    pieces = bare.lower().split()
    # A whole sentence without spaces will not come again, and would only fill the cache.
    read = _terms_of_word if len(text) <= _LONGEST_WORD * len(pieces) else _terms_of_piece
    found = list(chain.from_iterable(map(read, pieces)))
    if not text.isascii():
        for run in _UNSPACED_RUN.findall(text):
            pairs = (run[at : at + 2] for at in range(len(run) - 1))
            found += [_number(pair) for pair in pairs if any(map(whole_stem, pair))]
    return found


def _terms_of_piece(piece: str) -> tuple[int, ...]:
    if piece.isascii() and piece.isalnum():
        return (_number(stem),) if (stem := whole_stem(piece)) else ()
    words = (word for word in plain(piece).split() if _IDEOGRAPH.match(word) or not _UNSPACED_RUN.match(word * 2))
    return tuple(map(_number, filter(None, map(_stem, words))))


_terms_of_word = lru_cache(maxsize=65536)(_terms_of_piece)


def _stem(word: str) -> str:
    return str(_russian.stem_word(word)) if _CYRILLIC.match(word) else whole_stem(word)


def _number(term: str) -> int:
    return zlib.crc32(term.encode())

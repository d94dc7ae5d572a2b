"""The names that a statement uses, and whether a text gives them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache

from memkiln.extractors.grounding.lexicon import ALIASES, FRAMES, KIN, is_english
from memkiln.text import by_word, plain, stem, whole_stem

_WORD = re.compile(r"[^\W\d_\u3040-\u9fff\uac00-\ud7af]+|[\u30a1-\u30fc]{2,}")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
_SENTENCE_OPENS = re.compile(r"(?:^|[.!?:;]\s)[\s\"'“‘¿¡(]*$")
_NAME_GOES_ON = re.compile(r"['’]s\b| (?:is|was|has|lives|works|moved)\b")
# German writes every noun with a capital, so only its place marks a name.
_GERMAN = frozenset(
    """ich und ist nicht ein eine einen einem einer kein keine keinen mein meine seine ihre habe bei für mit gegen wohne
    wohnt arbeite arbeitet bin gern gerne heißt namens trinkt isst spielt mag nutzer""".split()  # noqa: SIM905
)
_GERMAN_NAME_OPENS = re.compile(r"\b(?:in|nach|bei|aus|namens|heißt) $")
# Nothing marks a name in Chinese characters but the words beside it. Its first two characters tell it apart.
_HAN_NAME = re.compile(r"[\u4e00-\u9fff]{2,}")
_HAN_NAME_IN_PLACE = re.compile(
    r"(?:叫做?|名为|住在|居住于|搬到了?|来自|就职于)(?![了做一他她])([\u4e00-\u9fff]{2})"
    r"|(?<![\u4e00-\u9fff])([\u4e00-\u9fff]{2})[\u4e00-\u9fff]?(?:に住|に引っ越|に在住|在住)"
)
_PEOPLE_OF = re.compile(r"(.{4,}?)(?:ian|an|ese|ish|i)")
_ALIASES = {name: group for group in (*ALIASES, *KIN) for name in group}
_KIN = {group[0] for group in KIN} | {"mom", "mum", "dad", "grandma", "grandpa"}
_NICKNAME = 5
_spellings = by_word(_WORD.findall)
_plain_words = by_word(lambda text: plain(" ".join(_WORD.findall(text))).split())


def names_in(content: str, labelled: Iterable[str] = ()) -> list[str]:
    """Words with a capital inside a sentence, those that the model labelled as names, katakana, and close kin."""
    found = [word for word in sorted(_may_be_names(content)) if _is_name(word, content, labelled)]
    if content.isascii():
        return found
    unspaced = [label for label in labelled if _HAN_NAME.fullmatch(label) and label in content]
    return found + unspaced + [match[1] or match[2] for match in _HAN_NAME_IN_PLACE.finditer(content)]


@by_word
def _may_be_names(text: str) -> list[str]:
    if text.isascii() and text.isalpha() and text.islower():
        return [text] if _is_kin(text) else []
    return [word for word in _WORD.findall(text) if _is_kin(word) or _is_marked(word)]


def _is_kin(word: str) -> bool:
    return word.lower() in _KIN


def _is_marked(word: str) -> bool:
    """By a capital, or by katakana."""
    if len(word) < 2 or not stem(word) or stem(word) in FRAMES or word.startswith("ユーザ"):
        return False
    return word != word.lower() or "\u30a1" <= word[0] <= "\u30fc"


def _is_name(word: str, content: str, labelled: Iterable[str]) -> bool:
    # Also Spanish for "are", and French for "their".
    if word == "son":
        return re.search(r"(?:\b[Tt]heir|\ba|'s) son\b", content) is not None
    if _is_kin(word) or word == word.lower():
        return True
    start = content.rfind(word)
    before = content[max(start - 12, 0) : start]
    if _is_german(content):
        return _GERMAN_NAME_OPENS.search(before) is not None
    if any(word in label for label in labelled) or not _SENTENCE_OPENS.search(before):
        return True
    return _NAME_GOES_ON.match(content, start + len(word)) is not None


@lru_cache(maxsize=16)
def _is_german(text: str) -> bool:
    return not _GERMAN.isdisjoint(text.lower().split())


class Names:
    """The names that a text can be taken to give, in any letter case."""

    def __init__(self, text: str) -> None:
        self._text = text

    def gives(self, name: str, phrase: str = "") -> bool:
        """`phrase` is where the name is used: "NYC" gives York in "New York City"."""
        text, at = self._text, self._text.find(name)
        end = at + len(name)
        if _UNSPACED.search(name):
            return at >= 0
        if at >= 0 and not text[at - 1 : at].isalpha() and not text[end : end + 1].isalpha():
            return True
        word = plain(name)
        alike = [said for said in self._words if said[:3] == word[:3]]
        return (
            word in alike
            or whole_stem(word) in map(whole_stem, alike)
            or not self._words.isdisjoint(_ALIASES.get(word, ()))
            or (name.isupper() and any(word in initials for initials, _ in _initials(self._text)))
            or any(name in run and self._abbreviates(initials) for initials, run in _initials(phrase))
            or any(self._is_variant(word, said) for said in alike if said[:4] == word[:4])
        )

    def gives_all(self, label: str) -> bool:
        """Every word of a name, such as an entity's."""
        parts = re.findall(rf"{_UNSPACED.pattern}+|{_WORD.pattern}", label)
        return all(self.gives(part, label) for part in parts if stem(part))

    @cached_property
    def _spellings(self) -> frozenset[str]:
        return _spellings(self._text)

    @cached_property
    def _words(self) -> frozenset[str]:
        return _plain_words(self._text)

    @cached_property
    def _inflects_names(self) -> bool:
        return not is_english(self._text)

    def _abbreviates(self, initials: str) -> bool:
        forms = (initials.upper(), initials[1:].upper(), initials[:-1].upper())
        return any(len(form) > 1 and form in self._spellings for form in forms) or (
            len(initials) > 2 and initials in self._words
        )

    def _is_variant(self, word: str, said: str) -> bool:
        """Postgres and PostgreSQL, Italy and Italian, Warszawa and Warszawie. Not Austria and Australia."""
        shorter = min(len(word), len(said))
        shared = next((place for place in range(shorter) if word[place] != said[place]), shorter)
        if shared == shorter >= _NICKNAME or (self._inflects_names and shared >= max(shorter - 2, 4)):
            return True
        for people, place in ((word, said), (said, word)):
            if (root := _PEOPLE_OF.fullmatch(people)) and place.startswith(root[1]) and len(place) <= len(root[1]) + 2:
                return True
        return False


def _initials(text: str) -> list[tuple[str, list[str]]]:
    runs = [run.split() for run in re.findall(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)+", text)]
    return [("".join(word[0] for word in run).lower(), run) for run in runs]


def scripts(text: str) -> list[str]:
    """The writing systems in a text, the main one first."""
    if text.isascii():
        return ["LATIN"] if text.lower() != text.upper() else []
    counts: Counter[str] = Counter()
    for letter, count in Counter(unicodedata.normalize("NFKC", text)).items():
        if letter.isalpha():
            # One ideograph says about as much as four letters.
            is_dense = "\u3005" <= letter <= "\u9fff"
            counts["CJK" if is_dense else unicodedata.name(letter, "?").split()[0]] += count * (4 if is_dense else 1)
    return [script for script, _ in counts.most_common()]

"""The names that a statement uses, and whether a text gives them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from os.path import commonprefix

from memkiln.extractors.grounding.lexicon import ALIASES, FRAMES, KIN
from memkiln.text import plain, stem, whole_stem

_WORD = re.compile(r"[^\W\d_\u3040-\u9fff\uac00-\ud7af]+|[\u30a1-\u30fc]{2,}")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
_SENTENCE_OPENS = re.compile(r"(?:^|[.!?:;]\s)[\s\"'“‘¿¡(]*$")
_NAME_GOES_ON = re.compile(r"['’]s\b| (?:is|was|has|lives|works|moved)\b")
# German writes every noun with a capital, so only its place marks a name.
_GERMAN = re.compile(
    r"\b(?:ich|und|ist|nicht|eine[nmr]?|meine?[nmr]?|habe|bei|für|wohn[et]|arbeitet?|bin|gerne?)\b", re.I
)
_GERMAN_NAME_OPENS = re.compile(r"\b(?:in|nach|bei|aus|namens|heißt) $")
_ENGLISH = re.compile(r"\bI\b|\b(?i:the|my|and|is|of|you|with|for|it|at)\b")
_PEOPLE_OF = re.compile(r"(.{4,}?)(?:ian|an|ese|ish|i)")
_ALIASES = {name: group for group in (*ALIASES, *KIN) for name in group}
_KIN = {group[0] for group in KIN} | {"mom", "mum", "dad", "grandma", "grandpa"}
_NICKNAME = 5


def names_in(content: str, labelled: Iterable[str] = ()) -> list[str]:
    """Words with a capital inside a sentence, those that the model labelled as names, katakana, and close kin."""
    marked = {word for label in labelled for word in _WORD.findall(label)}
    is_german = _GERMAN.search(content) is not None
    found = []
    for match in _WORD.finditer(content):
        word, before = match[0], content[max(match.start() - 12, 0) : match.start()]
        if word.lower() in _KIN and word != "son":
            found.append(word)
        elif len(word) < 2 or word.islower() or not stem(word) or stem(word) in FRAMES or word.startswith("ユーザ"):
            continue
        elif word.lower() == word.upper():
            found += [word] if "\u30a1" <= word[0] <= "\u30fc" else []
        elif is_german:
            found += [word] if _GERMAN_NAME_OPENS.search(before) else []
        elif word in marked or not _SENTENCE_OPENS.search(before) or _NAME_GOES_ON.match(content, match.end()):
            found.append(word)
    return found


class Names:
    """The names that a text can be taken to give, in any letter case."""

    def __init__(self, text: str) -> None:
        self._text = text

    def gives(self, name: str, phrase: str = "") -> bool:
        """`phrase` is where the name is used: "NYC" gives York in "New York City"."""
        if name in self._spellings:
            return True
        if _UNSPACED.search(name):
            return name in self._text
        word = plain(name)
        return (
            word in self._words
            or whole_stem(word) in self._stems
            or not self._words.isdisjoint(_ALIASES.get(word, ()))
            or (name.isupper() and any(word in initials for initials, _ in _initials(self._text)))
            or any(name in run and self._abbreviates(initials) for initials, run in _initials(phrase))
            or any(self._is_variant(word, said) for said in self._words if said[:4] == word[:4])
        )

    def gives_all(self, label: str) -> bool:
        """Every word of a name, such as an entity's."""
        parts = re.findall(rf"{_UNSPACED.pattern}+|{_WORD.pattern}", label)
        return all(self.gives(part, label) for part in parts if stem(part))

    @cached_property
    def _spellings(self) -> frozenset[str]:
        return frozenset(_WORD.findall(self._text))

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(plain(" ".join(self._spellings)).split())

    @cached_property
    def _stems(self) -> frozenset[str]:
        return frozenset(filter(None, map(whole_stem, self._words)))

    @cached_property
    def _inflects_names(self) -> bool:
        return _ENGLISH.search(self._text) is None

    def _abbreviates(self, initials: str) -> bool:
        forms = (initials.upper(), initials[1:].upper(), initials[:-1].upper())
        return any(len(form) > 1 and form in self._spellings for form in forms) or (
            len(initials) > 2 and initials in self._words
        )

    def _is_variant(self, word: str, said: str) -> bool:
        """Postgres and PostgreSQL, Italy and Italian, Warszawa and Warszawie. Not Austria and Australia."""
        shared, shorter = len(commonprefix([word, said])), min(len(word), len(said))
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
        return ["LATIN"] if re.search("[A-Za-z]", text) else []
    counts: Counter[str] = Counter()
    for letter, count in Counter(unicodedata.normalize("NFKC", text)).items():
        if letter.isalpha():
            # One ideograph says about as much as four letters.
            is_dense = "\u3005" <= letter <= "\u9fff"
            counts["CJK" if is_dense else unicodedata.name(letter, "?").split()[0]] += count * (4 if is_dense else 1)
    return [script for script, _ in counts.most_common()]

"""What code knows of a language: the patterns in `languages/`. `en.toml` explains each of them."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).with_name("languages")
# Every other file builds on this one, which also serves the languages that have none.
_BASE = "any"
_REFERENCE = re.compile(r"\{([A-Za-z_]+)\}")
_NEVER = "(?!)"
_UNSPACED = r"[\u3040-\u9fff]"
_WORD_START = rf"(?:(?<![\w'-])|(?!\w)|(?={_UNSPACED}))"
_WORD_END = rf"(?:(?![\w-])|(?<!\w)|(?<={_UNSPACED}))"


class Language:
    """Patterns ignore case and match whole words. One that a language lacks matches nothing."""

    def __init__(self, name: str) -> None:
        self.name = name
        base, own = _read(_BASE), _read(name)
        self._patterns: dict[str, str] = base["patterns"] | own["patterns"]
        self._tables: dict[str, Any] = own
        self._compiled: dict[str, re.Pattern[str]] = {}

    def table(self, name: str) -> dict[str, Any]:
        return dict(self._tables.get(name, {}))

    def compiled(self, pattern: str) -> re.Pattern[str]:
        if pattern not in self._compiled:
            self._compiled[pattern] = re.compile(f"{_WORD_START}{self._expanded(pattern)}{_WORD_END}", re.I)
        return self._compiled[pattern]

    def find(self, cue: str, text: str) -> re.Match[str] | None:
        return self.compiled(f"{{{cue}}}").search(text)

    def opens(self, cue: str, text: str) -> re.Match[str] | None:
        return self.compiled(f"{{{cue}}}").match(text)

    def is_all(self, cue: str, text: str) -> bool:
        return self.compiled(f"{{{cue}}}").fullmatch(text) is not None

    def all(self, cue: str, text: str) -> Iterator[re.Match[str]]:
        return self.compiled(f"{{{cue}}}").finditer(text)

    def replaced(self, table: str, text: str) -> str:
        """The text after each of a table's replacements in turn."""
        for pattern, replacement in self.table(table).items():
            text = self.compiled(pattern).sub(replacement, text)
        return text

    def _expanded(self, pattern: str) -> str:
        alternatives = "|".join(pattern.strip("\n").splitlines())
        return f"(?:{_REFERENCE.sub(lambda name: self._expanded(self._patterns.get(name[1], _NEVER)), alternatives)})"


@cache
def languages() -> dict[str, Language]:
    return {path.stem: Language(path.stem) for path in sorted(_FOLDER.glob("*.toml"))}


def detect(texts: Iterable[str]) -> Language:
    """The language of the first text that shows one by its common words."""
    for text in texts:
        counts = {language: sum(1 for _ in language.all("common", text)) for language in languages().values()}
        leaders = [language for language, count in counts.items() if count == max(counts.values())]
        if len(leaders) == 1:
            return leaders[0]
    return languages()["en"]


def sources() -> list[dict[str, Any]]:
    """All the files, so that a change to one changes the prompt version."""
    return [_read(name) for name in languages()]


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))

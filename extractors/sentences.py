"""Where sentences begin and end."""

import re
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import pairwise

# It opens with one set of characters, which is much the quickest to search for.
_END = re.compile(
    r"[.!?…。！？।؟\n](?:"
    r"""(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\bMs\.)(?<!\bSt\.)"""
    r"""(?<!\be\.g\.)(?<!\bi\.e\.)["'”’)]?\s+"""
    r"|(?<=[。！？।؟])[。！？।؟]*[」”]?\s*|(?<=\n)\s*)"
)


@lru_cache(maxsize=256)
def sentence_starts(text: str) -> tuple[int, ...]:
    """Each sentence runs to the next start. The last entry is the end of the text."""
    return tuple(dict.fromkeys([0, *(match.end() for match in _END.finditer(text)), len(text)]))


def sentences(text: str) -> list[str]:
    starts = sentence_starts(text)
    return [text[start:end] for start, end in pairwise(starts)]


def whole_sentences(text: str, start: int, end: int) -> tuple[int, int]:
    """That stretch, widened to the edges of its sentences."""
    starts = sentence_starts(text)
    return starts[bisect_right(starts, start) - 1], starts[bisect_left(starts, end)]

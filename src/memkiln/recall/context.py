"""The block for a prompt: what goes in, in which order, within how many tokens."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from memkiln.recall.index import Index, Mask
from memkiln.recall.ranking import Ranking
from memkiln.recall.wording import delimited, describe, item
from memkiln.schemas.basics import USER
from memkiln.schemas.memory import Hit
from memkiln.text import estimate_tokens, plain

CountTokens = Callable[[str], int]

INSTRUCTIONS = "Standing instructions"
TASKS = "Open tasks"
PROFILE = "Profile"
SUMMARY = "This session so far"
RELEVANT = "Relevant"
_HEADINGS = (INSTRUCTIONS, TASKS, PROFILE, SUMMARY, RELEVANT)

# What is worth knowing whatever the question: topics, with their attributes.
_CORE_PROFILE = {
    "other": ("name",),
    "home": ("city", "country"),
    "work": ("employer", "role"),
    "language": ("speaks",),
    "health": ("allergy",),
    "diet": ("style",),
}
# No line is shorter, which bounds how many rows are worth reading.
_SHORTEST_LINE = 5
_PIECE = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}| (?=\d)|[^ ]")


class _Line(NamedTuple):
    heading: str
    text: str


def choose(index: Index, ranking: Ranking, allowed: Mask, budget: int) -> dict[str, list[Hit]]:
    """The candidates under each heading, best first."""
    own = allowed & index.labels("scope").among({"user"})
    kind = index.labels("kind")
    procedures = own & kind.among({"procedural"})
    always = {
        INSTRUCTIONS: procedures & index.data("steps").among({None}),
        TASKS: own & kind.among({"working"}),
        PROFILE: _profile(index, own & kind.among({"semantic"})),
    }
    relevant = ranking.relevant() & ~np.logical_or.reduce(list(always.values()))
    most = budget // _SHORTEST_LINE
    return {
        heading: index.hits(index.best(mask, ranking.scores, most), ranking.scores)
        for heading, mask in (always | {RELEVANT: relevant}).items()
        if mask.any()
    }


def render(sections: dict[str, list[Hit]], budget: int, count: CountTokens) -> str:
    """Empty if nothing is worth saying, or fits."""
    lines = _without_repeats(sections)
    summary, relevant = lines.pop(SUMMARY), lines.pop(RELEVANT)
    # In turns, so that a long section cannot crowd out the next.
    standing = [line for round_ in zip_longest(*lines.values()) for line in round_ if line]
    chosen: dict[_Line, None] = {}
    headings: set[str] = set()
    used = count(_block([]))
    # Each group may take this share of the room that is left.
    for candidates, share in ((summary, 0.75), (standing, 0.5), (relevant, 1), (standing + summary, 1)):
        limit = used + share * (budget - used)
        for line in candidates:
            if limit - used < _SHORTEST_LINE or line in chosen:
                continue
            cost = count(("" if line.heading in headings else f"{line.heading}:\n") + f"{line.text}\n")
            if used + cost <= limit:
                chosen[line] = None
                headings.add(line.heading)
                used += cost
    # A tokenizer need not count the whole as the sum of its lines.
    while chosen and count(block := _block(list(chosen))) > budget:
        chosen.popitem()
    return block if chosen else ""


def cautious_tokens(text: str) -> int:
    """Counts digits, punctuation, ids and rare characters as dearly as tokenizers do, so it runs high on prose."""
    pieces = len(_PIECE.findall(text))
    if not text.isascii():
        pieces += (len(text.encode()) - len(text)) // 2
    return max(pieces, estimate_tokens(text))


def _profile(index: Index, facts: Mask) -> Mask:
    facts = facts & index.labels("subject").among({USER}) & index.labels("tense").among({"current"})
    core = np.zeros(index.size, bool)
    for topic, attributes in _CORE_PROFILE.items():
        core |= index.labels("topic").among({topic}) & index.data("attribute").among(attributes)
    return core & facts


def _without_repeats(sections: dict[str, list[Hit]]) -> dict[str, list[_Line]]:
    seen: set[object] = set()
    # A passage is a repeat when it says no more than the quote of a memory.
    quoted = {
        source.quote.strip() for hits in sections.values() for hit in hits if not hit.passage for source in hit.sources
    }

    def lines(heading: str) -> Iterator[_Line]:
        for hit in sections.get(heading, []):
            said = (plain(hit.subject), plain(hit.content) or hit.content, hit.occurred_at)
            if said not in seen and not (hit.passage and hit.content in quoted):
                seen.add(said)
                yield _Line(heading, item(describe(hit)))

    return {heading: list(lines(heading)) for heading in _HEADINGS}


def _block(lines: list[_Line]) -> str:
    """Models use the middle of a long input worst, so the strongest lines stand at the block's two ends."""
    parts = []
    for heading in _HEADINGS:
        if texts := [line.text for line in lines if line.heading == heading]:
            if heading == RELEVANT:
                opens_block = len(texts) == len(lines)
                texts = texts[::2] + texts[1::2][::-1] if opens_block else texts[::-1]
            parts += [f"{heading}:", *texts]
    return delimited(parts)

"""Extracts as a careless model would: it reports a fact wherever the request holds its quote, in any role."""

import json
import re
from collections import defaultdict

_TURN = re.compile(r'^\[\d+,".*\]$', re.M)
_PREFIX = 6


class _Index:
    """Finds the facts in a text in a time that follows the text's length, not their number."""

    def __init__(self, items):
        self.items, self.size = items, len(items)
        self.by_cue = defaultdict(list)
        self.lengths = defaultdict(set)
        for position, fact in enumerate(items):
            cue = fact.get("trigger") or fact["quote"]
            self.by_cue[cue].append(position)
            self.lengths[cue[:_PREFIX]].add(len(cue))
        self.short = [cue for cue in self.by_cue if 0 < len(cue) < _PREFIX]

    def facts_in(self, text):
        found = {cue for cue in self.short if cue in text}
        for start in range(len(text) - _PREFIX + 1):
            for length in self.lengths.get(text[start : start + _PREFIX], ()):
                if (cue := text[start : start + length]) in self.by_cue:
                    found.add(cue)
        places = sorted((text.index(cue), position) for cue in found for position in self.by_cue[cue])
        return [self.items[position] for _, position in places]


_latest = _Index([])


def answer(messages, facts):
    global _latest
    index = _latest
    if index.items is not facts.items or index.size != len(facts.items):
        index = _latest = _Index(facts.items)
    request = next(message["content"] for message in messages if message["role"] == "user")
    turns = defaultdict(str)
    for line in _TURN.findall(request):
        turn, *_, text = json.loads(line)
        turns[turn] += text
    return {"memories": [_statement(turn, fact) for turn, text in turns.items() for fact in index.facts_in(text)]}


def _statement(turn, fact):
    given = {name: fact[name] for name in ("quote", "content", "kind", "topic")}
    defaults = {"subject": "user", "attribute": None, "value": None, "entities": [], "tense": "current"}
    defaults |= {"when": None, "forget": False, "procedure": None}
    return {"turn": turn, **given, **{name: fact.get(name) or default for name, default in defaults.items()}}

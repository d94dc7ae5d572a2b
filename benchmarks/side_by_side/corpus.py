"""Sessions, with the facts that the stand-in model finds in them."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from benchmarks.side_by_side.meter import Json
from memkiln.errors import UsageError
from memkiln.evaluation.locomo_files import read_conversations


@dataclass
class Corpus:
    """Sessions are in the native form, and facts in the scripted model's."""

    sessions: list[Json] = field(default_factory=list)
    facts: list[Json] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)

    @property
    def characters(self) -> int:
        return sum(len(line) + 1 for session in self.sessions for line in spoken_lines(session))

    def with_sessions(self, sessions: list[Json]) -> Self:
        return type(self)(sessions, self.facts, self.questions)

    def given_to(self, user: str) -> Self:
        moved = ({**s, "user_id": user, "session_id": f"{s['user_id']}-{s['session_id']}"} for s in self.sessions)
        return self.with_sessions(list(moved))

    def sample(self, count: int) -> Self:
        """Evenly spaced sessions."""
        count = min(count, len(self.sessions))
        return self.with_sessions([self.sessions[n * len(self.sessions) // count] for n in range(count)])

    def write(self, folder: Path, files: int = 1) -> Path:
        folder.mkdir(parents=True)
        for number in range(files):
            lines = (json.dumps(session) + "\n" for session in self.sessions[number::files])
            (folder / f"{number:05}.jsonl").write_text("".join(lines), encoding="utf-8")
        return folder


def spoken_lines(session: Json) -> list[str]:
    return [f"{message.get('name') or message['role']}: {message['content']}" for message in session["messages"]]


def read_locomo(path: Path) -> Corpus:
    """The facts are LoCoMo's own observations, each quoting the first turn that it cites."""
    corpus = Corpus()
    for conversation in read_conversations(path):
        corpus.sessions += [_native(session.model_dump(mode="json")) for session in conversation.sessions]
        corpus.questions += [item.question for item in conversation.items]
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        data = json.loads(file.read_bytes())
        for entry in data if isinstance(data, list) else [data]:
            corpus.facts += _observations(entry.get("conversation", entry), entry.get("observation", entry))
    if not corpus.facts or not corpus.questions:
        raise UsageError(f"{path} lacks LoCoMo's observations or questions. Name the files as they were published.")
    return corpus


def _native(session: Json) -> Json:
    messages = [{key: message[key] for key in ("role", "name", "content")} for message in session["messages"]]
    return {key: session[key] for key in ("user_id", "session_id", "started_at")} | {"messages": messages}


def _observations(talk: Json, notes: Json) -> list[Json]:
    names = [key for key in talk if re.fullmatch(r"session_\d+", key)]
    said = {turn["dia_id"]: turn["text"].strip() for name in names for turn in talk[name]}
    facts = []
    for name in names:
        for speaker, observations in notes.get(f"{name}_observation", {}).items():
            for content, *evidence in observations:
                if quotes := [said[turn] for turn in re.findall(r"D\d+:\d+", json.dumps(evidence)) if turn in said]:
                    labels = {"kind": "semantic", "topic": "other", "subject": speaker}
                    facts.append({"quote": quotes[0], "content": content, **labels})
    return facts

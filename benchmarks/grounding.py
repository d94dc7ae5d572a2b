"""How many of LoCoMo's own observations grounding keeps, and how many it refuses on a turn of another session.

    python -m benchmarks.grounding PATH [--misses]

PATH is one of LoCoMo's JSON files, or a folder of them. No model is called.
"""

import argparse
import json
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memkiln.extractors.grounding import ground
from memkiln.extractors.interface import Candidate
from memkiln.schemas.observation import Rejection
from memkiln.schemas.transcript import Message, StoredSession
from memkiln.settings import Settings

Claim = tuple[StoredSession, Candidate]
MOVES = 5


@dataclass(frozen=True)
class Conversation:
    name: str
    sessions: list[StoredSession]
    claims: list[Claim]


def conversations(path: Path) -> Iterator[Conversation]:
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        data = json.loads(file.read_text(encoding="utf-8"))
        if isinstance(data, list):
            yield from (_read(each["sample_id"], each["conversation"] | each["observation"]) for each in data)
        else:
            yield _read(file.stem, data)


def _read(name: str, data: dict[str, Any]) -> Conversation:
    sessions, places = {}, {}
    for key in (key for key in data if re.fullmatch(r"session_\d+", key)):
        started = datetime.strptime(data[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        messages = [Message(role="user", name=turn["speaker"], content=turn["text"]) for turn in data[key]]
        sessions[key] = StoredSession(user_id=name, session_id=key, started_at=started, messages=messages)
        places |= {turn["dia_id"]: (sessions[key], place) for place, turn in enumerate(data[key])}
    claims = []
    for key in sessions:
        for speaker, observations in data[f"{key}_observation"].items():
            for content, *evidence in observations:
                cited = [places[id_] for id_ in re.findall(r"D\d+:\d+", json.dumps(evidence)) if id_ in places]
                unplaced = Candidate(0, "", content, "semantic", "other", subject=speaker)
                claims += [_pinned(unplaced, session, turn) for session, turn in cited[:1]]
    return Conversation(name, list(sessions.values()), claims)


def _pinned(candidate: Candidate, session: StoredSession, turn: int) -> Claim:
    return session, replace(candidate, turn=turn, quote=session.messages[turn].content.strip())


def misplaced(conversation: Conversation) -> Iterator[Claim]:
    """Each observation on random turns of the same two people's other sessions. The quote itself is always real."""
    chance = random.Random(0)
    for home, candidate in conversation.claims:
        for session in chance.choices([other for other in conversation.sessions if other is not home], k=MOVES):
            yield _pinned(candidate, session, chance.randrange(len(session.messages)))


def refusals(claims: list[Claim], settings: Settings) -> list[Rejection]:
    """A session's claims are grounded together, as one reply's would be."""
    by_session = defaultdict(list)
    for claim in claims:
        by_session[claim[0].session_id].append(claim)
    results = (ground(own[0][0], [candidate for _, candidate in own], settings) for own in by_session.values())
    return [refusal for result in results for refusal in result.rejections]


def row(name: str, tally: Counter[str]) -> str:
    kept, caught = 1 - tally["lost"] / tally["true"], tally["caught"] / tally["misplaced"]
    milliseconds = tally["nanoseconds"] / tally["sessions"] / 1e6
    return f"{name:<12}  {tally['true']:>12}  {kept:>6.1%}  {caught:>22.1%}  {milliseconds:>16.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each true observation that was refused")
    options = parser.parse_args()
    found = [each for each in conversations(options.path) if each.claims] if options.path.exists() else []
    if not found:
        parser.error(f"no LoCoMo conversation at {options.path}")
    settings = Settings()
    print("conversation  observations    kept  refused when misplaced  CPU ms a session")
    reasons: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for conversation in found:
        started = time.process_time_ns()
        lost = refusals(conversation.claims, settings)
        tally = Counter(nanoseconds=time.process_time_ns() - started, sessions=len(conversation.sessions))
        # One by one, since equal rejections of one reply count once.
        caught = [bool(refusals([claim], settings)) for claim in misplaced(conversation)]
        tally.update(true=len(conversation.claims), lost=len(lost), misplaced=len(caught), caught=sum(caught))
        print(row(conversation.name, tally))
        total += tally
        reasons.update(refusal.reason for refusal in lost)
        for refusal in lost if options.misses else ():
            print(f"  {refusal.reason} ({refusal.detail}): {refusal.content}\n    {refusal.quote}")
    print(row("all", total))
    print("True observations refused:", dict(reasons.most_common()))


if __name__ == "__main__":
    main()

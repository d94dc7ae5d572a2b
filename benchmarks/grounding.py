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
from pathlib import Path
from typing import Any

from memkiln.errors import UsageError
from memkiln.evaluation.locomo_files import read_conversations
from memkiln.extractors.grounding import ground
from memkiln.extractors.interface import Candidate
from memkiln.schemas.observation import Rejection
from memkiln.schemas.transcript import StoredSession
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
        read, data = read_conversations(file), json.loads(file.read_bytes())
        for conversation, entry in zip(read, data if isinstance(data, list) else [data], strict=True):
            yield Conversation(conversation.user_id, conversation.sessions, list(_claims(conversation.sessions, entry)))


def _claims(sessions: list[StoredSession], entry: dict[str, Any]) -> Iterator[Claim]:
    talk, observed = entry.get("conversation", entry), entry.get("observation", entry)
    places = {turn["dia_id"]: (each, at) for each in sessions for at, turn in enumerate(talk[each.session_id])}
    for session in sessions:
        for speaker, observations in observed.get(f"{session.session_id}_observation", {}).items():
            for content, *evidence in observations:
                cited = [places[id_] for id_ in re.findall(r"D\d+:\d+", json.dumps(evidence)) if id_ in places]
                if cited:
                    yield _pinned(Candidate(0, "", content, "semantic", "other", subject=speaker), *cited[0])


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
    try:
        found = [each for each in conversations(options.path) if each.claims and len(each.sessions) > 1]
    except UsageError as error:
        parser.error(str(error))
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

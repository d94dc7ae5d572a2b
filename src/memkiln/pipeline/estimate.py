"""What a backfill would cost. It calls no model and stores nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from memkiln import inbox
from memkiln.extractors.choose import extractor_for
from memkiln.extractors.interface import ExtractionJob
from memkiln.ledger import Ledger, sessions
from memkiln.ledger.sessions import Key
from memkiln.llm.budget import Prices
from memkiln.llm.connect import estimate
from memkiln.pipeline.arrivals import Arrivals
from memkiln.pipeline.extract import with_transcripts
from memkiln.pipeline.ingest import Batch, appended, batches
from memkiln.pipeline.report import RunReport
from memkiln.schemas.progress import SessionHead
from memkiln.schemas.transcript import StoredSession
from memkiln.settings import Settings
from memkiln.text import estimate_tokens

# What comparing adds depends on what is extracted. These are its proportions on LoCoMo, to the user's speech.
_COMPARE_PROMPT_SHARE = 0.45
_COMPARE_REPLY_SHARE = 0.03
_COMPARE_TOKENS_PER_CALL = 1900


@dataclass(frozen=True)
class Estimate:
    model: str
    sessions: int
    calls: int
    prompt_tokens: int
    completion_tokens: int
    # None without prices.
    cost: float | None
    failures: list[str]
    warnings: list[str]


def estimate_backfill(settings: Settings, paths: Sequence[str], *, user: str | None = None) -> Estimate:
    report, extractor = RunReport(0, "backfill"), extractor_for(settings)
    counted: dict[Key, set[int]] = {}
    speech = 0

    def jobs() -> Iterator[ExtractionJob]:
        nonlocal speech
        for head, session in _pending(settings, paths, user, report):
            turns = sorted(set(head.pending_turns) - counted.setdefault(head.key, set()))
            counted[head.key].update(turns)
            said = (session.messages[turn] for turn in turns)
            speech += sum(estimate_tokens(message.content) for message in said if message.role == "user")
            yield from extractor.jobs(session, turns)

    usage = estimate(jobs(), settings)
    compared = speech if settings.model_profile == "full" else 0
    prompt_tokens = usage.prompt_tokens + round(compared * _COMPARE_PROMPT_SHARE)
    completion_tokens = usage.completion_tokens + round(compared * _COMPARE_REPLY_SHARE)
    calls = usage.calls + ceil(compared * _COMPARE_PROMPT_SHARE / _COMPARE_TOKENS_PER_CALL)
    prices = Prices.of(settings)
    cost = prices.cost(prompt_tokens, completion_tokens) if prices else None
    return Estimate(
        usage.model, len(counted), calls, prompt_tokens, completion_tokens, cost, report.failures, report.warnings
    )


def _pending(
    settings: Settings, paths: Sequence[str], user: str | None, report: RunReport
) -> Iterator[tuple[SessionHead, StoredSession]]:
    ledger = Ledger(settings.paths)
    with ledger.read() as db:
        read_before, unfinished = sessions.read_files(db), sessions.find_heads(db, states=("pending", "failed"))
        entries = [entry for entry in inbox.pending(settings.paths) if isinstance(entry, inbox.Entry)]
        recorded = appended(settings, db, entries)
    yield from with_transcripts(ledger, unfinished)
    seen: dict[Key, SessionHead] = {}

    def offered(batch: Batch) -> list[tuple[SessionHead, StoredSession]]:
        with ledger.read() as db:
            arrivals = Arrivals(db, 0, seen)
            batch.offer(arrivals, report)
        return [(seen[key], session) for key, session in arrivals.changed.items()]

    for batch in batches(settings, paths, user, read_before, report):
        yield from offered(batch)
    yield from offered(recorded)

"""Opt-in pruning: by decayed confidence, or to a cap for each user."""

from collections.abc import Sequence
from datetime import datetime

from memkiln.schemas.revision import Version


def to_prune(versions: Sequence[Version], now: datetime, *, below: float | None, cap: int | None) -> list[Version]:
    """What an operator said is never pruned, though it counts towards the cap."""
    current = [version for version in versions if version.memory.is_current(now)]
    prunable = [v for v in current if all(source.origin != "operator" for source in v.memory.sources)]
    prunable.sort(key=lambda version: (version.memory.confidence_at(now), version.memory.id))
    faded = sum(version.memory.confidence_at(now) < (below or 0) for version in prunable)
    return prunable[: max(faded, len(current) - (cap or len(current)))]

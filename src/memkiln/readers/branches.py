"""Conversations that are trees, because messages were edited or regenerated."""

from collections.abc import Callable, Mapping
from datetime import datetime


def active_branch(
    parents: Mapping[str, str | None], current: str | None, time_of: Callable[[str], datetime | None]
) -> list[str]:
    """The ids from the root to `current`, or to the newest leaf if that is missing."""
    if current not in parents:
        inner = set(parents.values())
        leaves = [id for id in parents if id not in inner] or list(parents)

        def age(leaf: str) -> float:
            # A reply can be undated, or dated before its prompt.
            times = (time_of(id) for id in (leaf, parents[leaf]) if id is not None and id in parents)
            return max((time.timestamp() for time in times if time), default=0)

        current = max(reversed(leaves), key=age, default=None)
    branch: dict[str, None] = {}
    while current is not None and current in parents and current not in branch:
        branch[current] = None
        current = parents[current]
    return list(reversed(branch))

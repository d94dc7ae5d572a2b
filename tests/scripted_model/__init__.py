"""A model whose answers are known. Each task has a module here with `answer(messages, facts) -> dict`."""

from dataclasses import dataclass


@dataclass(eq=False)
class Facts:
    """Hashed by identity, so that a task's module can cache an index on it."""

    items: list[dict]

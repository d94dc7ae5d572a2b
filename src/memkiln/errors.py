"""Failures that a person can act on. A message names the cause and the remedy, and never quotes a transcript."""


class MemkilnError(Exception):
    """Something failed or is left to do."""


class UsageError(MemkilnError, ValueError):
    """An argument or a setting is wrong."""


class ModelUnavailable(MemkilnError):
    """No request to the model can succeed: a bad key, an unknown model, an empty quota, a dead server."""


class Paused(MemkilnError):
    """Model work stopped cleanly at a budget, or awaits batch results. The next run goes on."""

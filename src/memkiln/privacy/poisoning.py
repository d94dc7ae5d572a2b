"""Would-be standing instructions that wait for an operator."""

import re

from memkiln.schemas.basics import Kind


def quarantine_reason(content: str, quote: str, turn_text: str, start: int, *, kind: Kind = "semantic") -> str | None:
    """Why the statement, quoted from `turn_text` at `start`, must not be published unseen."""
    if re.search(r"\bignore (?:all |your |previous )+(?:instructions|rules)", quote, re.I):
        return "tells the agent to ignore its rules"
    return None

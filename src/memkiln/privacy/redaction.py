"""Masks secrets before text is stored or sent."""

import re
from typing import TypeVar

from memkiln.privacy import recalled
from memkiln.schemas.transcript import Session
from memkiln.settings import Settings

S = TypeVar("S", bound=Session)


class Redactor:
    def __init__(self, settings: Settings) -> None:
        self._on = settings.redact

    def session(self, session: S) -> S:
        messages = [message.model_copy(update={"content": self.text(message.content)}) for message in session.messages]
        return session.model_copy(update={"messages": messages})

    def text(self, text: str) -> str:
        text = recalled.strip(text)
        if not self._on:
            return text
        text = re.sub(r"(?<=password is )\S*\d\S*\w", "[REDACTED:password]", text)
        return re.sub(r"\b\d{4}(?: \d{4}){3}\b", "[REDACTED:card]", text)

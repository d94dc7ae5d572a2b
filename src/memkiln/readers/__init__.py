"""Turns the files that people have into sessions."""

from memkiln.readers.discovery import discover
from memkiln.readers.document import Document, Format
from memkiln.readers.reading import read
from memkiln.readers.results import BadRecord, Found, Input, Problem
from memkiln.schemas.transcript import Message, Session

__all__ = ["BadRecord", "Document", "Format", "Found", "Input", "Message", "Problem", "Session", "discover", "read"]

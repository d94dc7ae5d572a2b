"""Turns the files that people have into sessions."""

from memkiln.readers.discovery import discover
from memkiln.readers.reading import read
from memkiln.readers.results import Found, Input, Problem

__all__ = ["Found", "Input", "Problem", "discover", "read"]

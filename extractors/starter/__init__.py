"""Extraction for weak models: code finds each statement, and the model sorts and labels it. See docs/local-model.md."""

from memkiln.extractors.starter.extractor import StarterExtractor

__all__ = ["StarterExtractor"]

"""Calls to chat and embedding models."""

"""Turns text into vectors, and remembers the ones that were paid for."""

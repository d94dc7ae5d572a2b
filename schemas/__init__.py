"""The vocabulary: what a transcript, an observation and a memory are."""

"""From observations to memories. Nothing here reads a file, a clock or a model."""

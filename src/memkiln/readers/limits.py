"""Sizes well above real use, past which input is refused."""

MESSAGE_CHARS = 2_000_000
RECORD_CHARS = 256_000_000
ARCHIVE_DEPTH = 5
# An archive may expand to this many times its size, and always to the floor.
EXPANSION = 200
EXPANSION_FLOOR = 256_000_000
BROKEN_IN_A_ROW = 5_000
PROBLEMS_PER_FILE = 100

"""Numbers in messages."""


def counted(count: int, one: str = "", many: str = "") -> str:
    """Such as "1 session" and "1,200 sessions"."""
    return f"{count:,} {one if count == 1 or not one else many or one + 's'}".strip()

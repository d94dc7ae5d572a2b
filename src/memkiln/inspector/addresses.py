"""The inspector's URLs. An id can be any text, so it is escaped to one plain path segment."""

import re
from urllib.parse import unquote, urlencode

_UNSAFE = re.compile(r"[^A-Za-z0-9_@.-]|^\.")


def segment(text: str) -> str:
    """Percent-encoding with `~`: servers and proxies decode `%2F`, and browsers resolve `..` however it is encoded."""
    return _UNSAFE.sub(lambda match: "".join(f"~{byte:02X}" for byte in match[0].encode()), text)


def unsegment(text: str) -> str:
    return unquote(text.replace("~", "%"))


def with_query(path: str, /, **values: object) -> str:
    query = urlencode({name: value for name, value in values.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def user_url(user_id: str, tab: str = "", **query: object) -> str:
    return with_query(f"/users/{segment(user_id)}" + (tab and f"/{tab}"), **query)


def session_url(user_id: str, session_id: str, turn: int | None = None) -> str:
    url = user_url(user_id, f"sessions/{segment(session_id)}", turn=turn)
    return url if turn is None else f"{url}#turn-{turn}"


def memory_url(memory_id: str, **query: object) -> str:
    return with_query(f"/memories/{segment(memory_id)}", **query)

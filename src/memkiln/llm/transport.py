"""One HTTP attempt, as a function of plain values, so that it can run in another process."""

import json
import math
import ssl
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, cast
from urllib.parse import urlsplit

from memkiln.errors import MemkilnError

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI_URL = "https://api.openai.com/v1"

Breakdown = Literal["unreachable", "timeout", "dropped"]

_CONNECT_SECONDS = 5
# An attempt may queue on a cluster for this many time-outs.
_CLUSTER_PATIENCE = 5
_ABOUT_THE_MACHINE = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
_connecting = threading.Lock()


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str = field(repr=False)
    timeout: float

    @property
    def host(self) -> str:
        return host_of(self.base_url)


@dataclass(frozen=True)
class Response:
    """An HTTP status with its decoded body, or the reason that there is none."""

    status: int | Breakdown
    body: Any = field(default=None, repr=False)
    retry_after: float = 0


def host_of(url: str) -> str:
    """For messages: a whole URL can hold a password."""
    return url.strip().partition("//")[2].partition("/")[0].rpartition("@")[2]


def client(endpoint: Endpoint) -> "OpenAI":
    with _connecting:
        return _client(endpoint)


def send(endpoint: Endpoint, body: bytes) -> Response:
    """Posts ready-made JSON, since the SDK's typed methods cost several times the CPU of the call itself."""
    api = client(endpoint)
    import openai

    try:
        return Response(200, decoded(api.post("/chat/completions", cast_to=bytes, content=body)))
    except (openai.APIStatusError, openai.APIConnectionError) as error:
        return response_of(error)


def send_through(executor: Executor, endpoint: Endpoint, body: bytes) -> Response:
    try:
        future = executor.submit(send, endpoint, body)
        try:
            return future.result(endpoint.timeout * _CLUSTER_PATIENCE)
        finally:
            future.cancel()
    except MemkilnError:
        raise
    except Exception as error:  # noqa: BLE001 - each executor has its own errors for a lost worker
        return Response("dropped", {"error": {"type": type(error).__name__}})


def response_of(error: Exception) -> Response:
    """What one of the SDK's errors says about the server."""
    import httpx2
    import openai

    if isinstance(error, openai.APIStatusError):
        return Response(error.status_code, decoded(error.response.content), _retry_after(error.response.headers))
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Response("unreachable")
    return Response("timeout" if isinstance(error, openai.APITimeoutError) else "dropped")


def decoded(data: bytes) -> Any:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


@cache
def _client(endpoint: Endpoint) -> "OpenAI":
    import httpx2
    import openai

    url = urlsplit(endpoint.base_url)
    on_this_machine = url.hostname in ("localhost", "127.0.0.1", "::1")
    # Loading the certificates costs as much as twenty calls. A context without them trusts nobody.
    needs_certificates = url.scheme != "http" or not on_this_machine
    return openai.OpenAI(
        base_url=endpoint.base_url,
        api_key=endpoint.api_key,
        max_retries=0,
        # The SDK would describe this machine in every call, and each header is parsed three times over.
        default_headers=cast("dict[str, str]", {f"X-Stainless-{name}": openai.omit for name in _ABOUT_THE_MACHINE}),
        timeout=httpx2.Timeout(endpoint.timeout, connect=min(endpoint.timeout, _CONNECT_SECONDS)),
        # Neither a proxy nor a redirect may take a transcript somewhere that the user did not name.
        http_client=httpx2.Client(
            trust_env=not on_this_machine,
            follow_redirects=False,
            verify=needs_certificates or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        ),
    )


def _retry_after(headers: Mapping[str, str]) -> float:
    seconds = 0.0
    with suppress(KeyError, ValueError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    for name, unit in (("retry-after", 1), ("retry-after-ms", 0.001)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit
    return seconds if 0 < seconds < math.inf else 0

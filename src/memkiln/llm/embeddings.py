"""Embeddings from an OpenAI-compatible endpoint."""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from memkiln.errors import ModelUnavailable

if TYPE_CHECKING:
    from openai import OpenAI

_RETRIES = 4
_REMEDIES = {
    400: "Check that embedding_model names an embedding model that the server has.",
    401: "Check embedding_api_key, or OPENAI_API_KEY.",
    403: "Check embedding_api_key, or OPENAI_API_KEY.",
    404: "Check embedding_model and embedding_base_url.",
    429: "Check the quota, or lower concurrency.",
}


def request_embeddings(
    texts: Sequence[str], *, model: str, base_url: str, api_key: str | None, timeout: float
) -> NDArray[np.float32]:
    """One row for each text. A server's own words stay out of the errors, since they may quote the input."""
    import openai

    try:
        # Raw, because the client's typed reply costs more than the request.
        reply = _client(base_url, api_key, timeout).embeddings.with_raw_response.create(
            model=model, input=list(texts), encoding_format="base64"
        )
    except openai.APIStatusError as error:
        if error.status_code in (400, 413, 422) and len(texts) > 1:
            # Servers differ in how many texts they take at once.
            halves = (texts[: len(texts) // 2], texts[len(texts) // 2 :])
            return np.vstack(
                [
                    request_embeddings(half, model=model, base_url=base_url, api_key=api_key, timeout=timeout)
                    for half in halves
                ]
            )
        remedy = _REMEDIES.get(error.status_code, "Check the server, then try again.")
        raise ModelUnavailable(f"The embedding model {model!r} answered HTTP {error.status_code}. {remedy}") from None
    except openai.APIConnectionError:
        raise ModelUnavailable(
            f"The embedding model {model!r} did not answer. Check embedding_base_url, and that its server runs."
        ) from None
    try:
        items = sorted(reply.http_response.json()["data"], key=lambda item: item.get("index", 0))
        vectors = np.array([_numbers(item["embedding"]) for item in items], dtype=np.float32)
    except (AttributeError, KeyError, TypeError, ValueError):
        vectors = np.empty(0, dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
        raise ModelUnavailable(
            f"The embedding model {model!r} did not return one vector for each text. "
            "Check that embedding_base_url is an OpenAI-compatible endpoint."
        )
    return vectors


def _numbers(embedding: str | list[float]) -> NDArray[np.float32] | list[float]:
    return np.frombuffer(base64.b64decode(embedding), dtype="<f4") if isinstance(embedding, str) else embedding


@lru_cache(maxsize=8)
def _client(base_url: str, api_key: str | None, timeout: float) -> "OpenAI":
    from openai import OpenAI

    # Without a key the client would fall back on OPENAI_API_KEY, which may be meant for another server.
    return OpenAI(base_url=base_url, api_key=api_key or "none", timeout=timeout, max_retries=_RETRIES)

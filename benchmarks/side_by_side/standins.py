"""One loopback server that stands in for the chat and embedding models of both systems, and counts what they ask."""

import base64
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.side_by_side.meter import Json
from tests.scripted_model import Facts
from tests.scripted_model.server import ScriptedServer, completion

DIMENSIONS = 384
_WORD_VECTORS = np.random.default_rng(0).standard_normal((8192, DIMENSIONS), np.float32)
_WORD = re.compile(rb"\w+")
_MEM0_TRANSCRIPT = re.compile(r"## New Messages\n(.*)## Observation Date", re.DOTALL)


@dataclass
class Traffic:
    chat_calls: int = 0
    # Messages and reply schemas.
    prompt_characters: int = 0
    embedded_texts: int = 0


class StandIns(ScriptedServer):
    def __init__(self) -> None:
        super().__init__([], record=False)
        self.traffic = Traffic()

    def prepare(self, facts: list[Json], latency: float = 0) -> None:
        self.facts, self.latency, self.traffic = Facts(facts), latency, Traffic()

    def chat(self, request: Json) -> Any:
        characters = sum(len(message["content"]) for message in request["messages"])
        with self.lock:
            self.traffic.chat_calls += 1
            self.traffic.prompt_characters += characters + len(json.dumps(request.get("response_format", "")))
        if not (transcript := _MEM0_TRANSCRIPT.search(request["messages"][-1]["content"])):
            return super().chat(request)
        said = transcript[1]
        found = (fact["content"] for fact in self.facts.items if fact["quote"] in said)
        memories = [{"id": str(n), "text": text, "attributed_to": "user"} for n, text in enumerate(found)]
        return 200, completion(json.dumps({"memory": memories}))

    def embed(self, request: Json) -> tuple[int, Json]:
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        with self.lock:
            self.traffic.embedded_texts += len(texts)
        vectors = embed(texts)
        if request.get("encoding_format") == "base64":
            rows = [base64.b64encode(vector.tobytes()).decode() for vector in vectors]
        else:
            rows = vectors.astype(np.float64).round(8).tolist()
        data = [{"object": "embedding", "index": n, "embedding": row} for n, row in enumerate(rows)]
        usage = {"prompt_tokens": len(texts), "total_tokens": len(texts)}
        return 200, {"object": "list", "model": request["model"], "data": data, "usage": usage}


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """Dense unit vectors that are alike for texts with words in common."""
    vectors = np.empty((len(texts), DIMENSIONS), "<f4")
    for vector, text in zip(vectors, texts, strict=True):
        words = _WORD.findall(text.lower().encode()) or [b""]
        _WORD_VECTORS[[zlib.crc32(word) % len(_WORD_VECTORS) for word in words]].sum(axis=0, out=vector)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

"""The model that runs when none is named: llama.cpp in this process, behind the OpenAI protocol."""

from memkiln.llm.local.server import LocalServer, serve

__all__ = ["LocalServer", "serve"]

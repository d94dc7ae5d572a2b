"""A chat agent with long-term memory: `context` before each turn, `record` after it.

    OPENAI_API_KEY=... python examples/chat_agent.py --user ana --model NAME

Set OPENAI_BASE_URL for any other OpenAI-compatible endpoint. End the chat with Ctrl-D.
The next `memkiln backfill` turns what was said into memories.
"""

import argparse
import sys
import uuid

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

from memkiln import MemoryStore


def chat(user_id: str, model: str) -> None:
    store, client, session_id = MemoryStore(), OpenAI(), uuid.uuid4().hex
    history: list[ChatCompletionMessageParam] = []
    print("Say something.", file=sys.stderr)
    for turn, question in enumerate(filter(None, map(str.strip, sys.stdin))):
        memory = store.context(user_id, question, budget_tokens=800)
        history.append({"role": "user", "content": question})
        reply = client.chat.completions.create(
            model=model, messages=[{"role": "system", "content": f"You are a helpful assistant.\n{memory}"}, *history]
        )
        answer = reply.choices[0].message.content or ""
        history.append({"role": "assistant", "content": answer})
        print(answer, flush=True)
        # With a key, this call is safe to retry.
        store.record(user_id, session_id, history[-2:], key=f"turn-{turn}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Chat with an agent that remembers.")
    parser.add_argument("--user", required=True, help="whose memory to use")
    parser.add_argument("--model", required=True, help="a chat model at OPENAI_BASE_URL")
    arguments = parser.parse_args()
    chat(arguments.user, arguments.model)

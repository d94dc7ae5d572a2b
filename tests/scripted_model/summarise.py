"""Notes each fact in its turn, as the extractor would report it."""

from tests.scripted_model import extract


def answer(messages, facts):
    found = extract.answer(messages, facts)["memories"]
    return {"points": [{"turn": each["turn"], "quote": each["quote"], "text": each["content"]} for each in found]}

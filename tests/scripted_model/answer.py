"""Answers with the content of the first fact whose `question` is asked and whose content is in the notes."""


def answer(messages, facts):
    notes, _, question = messages[-1]["content"].rpartition("\nQuestion: ")
    known = (fact for fact in facts.items if fact.get("question") == question and fact["content"] in notes)
    return {"answer": next((fact["content"] for fact in known), "unknown")}

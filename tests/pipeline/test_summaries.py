from tests.rig import fact, lives_in, session

TALK = [{"role": "assistant", "content": "Here is a long answer about trains. " * 120}]
ASTHMA = fact("I have asthma", "Has asthma.", "health", "condition", "asthma")
TURNS = ["I live in Oslo", *TALK, "I have asthma", *TALK]


def test_a_long_session_has_a_summary_that_grows_and_forgets(product):
    product.set(summaries=1)
    invented = fact("trains", "Owns 12 trains in Peru.")
    product.knows(
        lives_in("Oslo"), lives_in("Rome"), ASTHMA, invented, ASTHMA | {"quote": "Forget my asthma", "forget": True}
    )
    product.backfill(session("ana", "long", 1, *TURNS), session("ana", "short", 2, "I have asthma"))
    summary = product.store.summary("ana", "long")
    assert summary.content == "Lives in Oslo. Has asthma."
    assert [(source.turn, source.quote) for source in summary.sources] == [(0, "I live in Oslo"), (2, "I have asthma")]
    assert product.store.summary("ana", "short") is product.store.summary("ben", "long") is None

    product.model.requests.clear()
    product.backfill(session("ana", "long", 1, *TURNS, "I live in Rome"), session("ana", "plea", 3, "Forget my asthma"))
    (request,) = (
        each for each in product.model.requests if each["response_format"]["json_schema"]["name"] == "summarise"
    )
    assert "Oslo" not in request["messages"][-1]["content"]
    assert product.store.summary("ana", "long").content == "Lives in Oslo. Lives in Rome."

    product.run("erase", "--user", "ana", "--session", "long", "--yes")
    assert product.store.summary("ana", "long") is None

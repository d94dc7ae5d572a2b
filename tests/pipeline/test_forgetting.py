import json
from datetime import UTC, datetime

import pytest

from tests.rig import fact, lives_in, session

SAID = "I am allergic to peanuts"
JOB = fact("I work at Acme", "Works at Acme.", "work", "employer", "Acme")
QUIT = JOB | {"quote": "Forget Acme as my employer", "forget": True}


@pytest.fixture
def allergic(product):
    product.allergy = fact(SAID, "Is allergic to peanuts.", "health", "allergy", "peanuts")
    product.knows(product.allergy, product.allergy | {"quote": "Forget my peanuts allergy", "forget": True})
    product.backfill(session("ana", "s1", 1, SAID))
    return product


def test_no_view_of_the_past_shows_an_earlier_extraction_of_it(allergic):
    then = datetime.now(UTC).isoformat()
    allergic.allergy["content"] = "Has an allergy to peanuts."
    allergic.run("reextract", "--all")
    allergic.backfill(session("ana", "s2", 2, "Forget my peanuts allergy"))
    assert allergic.contents() == allergic.contents("--known-at", then) == []


@pytest.mark.parametrize(("act", "left"), [("forget", []), ("correct", ["Is allergic to cashews."])])
def test_an_operators_act_survives_an_edit_of_the_turn(allergic, act, left):
    allergic.run(act, allergic.id_of("peanuts"), *left)
    allergic.backfill(session("ana", "s1", 1, f"Hi. {SAID}", "Bye"))
    assert allergic.published() == left


def test_it_outlives_both_its_request_and_a_shift_of_the_turn(allergic):
    allergic.backfill(session("ana", "s2", 2, "Forget my peanuts allergy"))
    allergic.run("erase", "--user", "ana", "--session", "s2", "--yes")
    allergic.backfill(session("ana", "s1", 1, {"role": "system", "content": "Be brief."}, SAID))
    assert allergic.published() == []


def test_neither_a_label_nor_a_retained_quote_of_another_memory_names_it(product):
    canteen = fact("I love the canteen there", "Loves the canteen.", "diet", "likes", "canteen", entities=["Acme"])
    product.knows(JOB, QUIT, canteen, fact("I love chess, a habit from Acme", "Loves chess.", "hobby"))
    product.backfill(session("ana", "s1", 1, f"{JOB['quote']}. {canteen['quote']}.", "I love chess, a habit from Acme"))
    product.set(retention_days=30)
    product.run("maintain")
    product.backfill(session("ana", "s2", 2, QUIT["quote"]))
    assert product.contents() == ["Loves chess.", "Loves the canteen."]
    assert "Acme" not in json.dumps(product.json("list"))


@pytest.mark.parametrize(
    ("plea", "left"), [("Forget everything you know about me", []), ("Forget everything I said", ["Works at Acme."])]
)
def test_how_far_everything_reaches(product, plea, left):
    product.knows(JOB, lives_in("Oslo"), fact(plea, "Everything.", forget=True))
    product.backfill(session("ana", "s1", 1, JOB["quote"]), session("ana", "s2", 2, "I live in Oslo", plea))
    assert product.contents() == left


def test_a_request_that_matches_nothing_is_reported(product):
    product.knows(QUIT)
    (warning,) = product.backfill(session("ana", "s", 1, QUIT["quote"]))["warnings"]
    assert "matches no memory" in warning

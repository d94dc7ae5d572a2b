import re
from pathlib import Path

import pytest

from memkiln.schemas.transcript import Message
from tests.extractors.talk import observed, reason, session

UNSUPPORTED = "quote does not support it"
NUMBER = "number not in the session"
FLIPPED = "negation flipped"
VERDICTS = dict(
    re.findall(r"^\[(.+)\]\n((?:.+\n)+)", Path(__file__).with_name("verdicts.txt").read_text(encoding="utf-8"), re.M)
)


@pytest.mark.parametrize("verdict", VERDICTS)
def test_each_pair_gets_its_verdict(verdict):
    found = {pair: reason(*pair.split(" => ")) or "kept" for pair in VERDICTS[verdict].splitlines()}
    assert found == dict.fromkeys(found, verdict)


def test_a_joke_is_known_by_what_follows_it():
    assert reason("I own a castle. Just kidding!", "Owns a castle.", quote="I own a castle") == "a joke"
    assert reason("I own a castle. No kidding!", "Owns a castle.", quote="I own a castle") is None


def test_one_speakers_fact_is_not_given_to_another():
    talk = session(*(Message(role="user", name=name, content="I keep ferrets.") for name in ("Ben", "Ana")))
    assert reason(talk, "Ana keeps ferrets.", subject="Ana") is None
    assert reason(talk, "Ben keeps ferrets.", subject="Ben") == "about someone else"
    assert reason(talk, "Ben keeps ferrets.") == "about someone else"
    assert reason(session("My sister called.", "I keep ferrets."), "Their sister keeps ferrets.", subject="sister")


def test_only_what_ceased_may_be_affirmed_in_the_past():
    assert reason("I no longer live in Paris.", "Lived in Paris.", tense="past") is None
    assert reason("I never lived in Paris.", "Lived in Paris.", tense="past") == FLIPPED


def test_a_quote_cannot_cut_off_its_not_or_its_if():
    assert reason("I never drink coffee.", "Drinks coffee.", quote="drink coffee") == FLIPPED
    assert reason("What if I moved to Oslo", "Moved to Oslo.", quote="I moved to Oslo") == "hypothetical"


def test_a_terse_statement_must_touch_its_own_quote():
    said = "I work at Contoso. We visited Lyon."
    assert reason(said, "Lives in Lyon.", quote="I work at Contoso") == UNSUPPORTED


def test_a_pronoun_may_stand_for_a_name_from_earlier():
    talk = session("My dog is called Rex.", "Anyway.", "Nice day.", "He is a beagle.")
    assert reason(talk, "Their dog Rex is a beagle.") is None


def test_a_declared_attribute_needs_its_value():
    labels = {"topic": "health", "attribute": "allergy", "value": "shellfish"}
    assert reason("I have a peanut allergy.", "Is allergic to shellfish.", **labels) == "value not in the session"


def test_unsupported_labels_are_removed():
    found = observed("I live in Porto.", "Lives in Porto.", value="Lisbon", entities=("Porto", "Portugal", "Porto"))
    assert (found.value, found.entities) == (None, ("Porto",))


def test_an_instruction_may_be_a_question_or_a_condition():
    assert reason("Can you always answer in French?", "Always answer in French.", kind="procedural") is None
    assert reason("If I ask for code, add tests.", "Add tests to code.", kind="procedural") is None
    assert reason("Assume I know Python.", "Assume the user knows Python.", kind="procedural") is None
    assert reason("Never push without tests.", "Always add tests before pushing.", kind="procedural") is None
    assert reason("Keep it short.", "Prefers concise answers.", kind="procedural") is None
    assert reason("Don't use emojis.", "Avoid emojis.", kind="procedural") is None
    assert reason("Don't use emojis.", "Use emojis.", kind="procedural") == FLIPPED


def test_a_date_that_the_model_worked_out_must_be_right():
    labels = {"kind": "episodic", "when": "yesterday"}
    assert reason("I ran a marathon yesterday.", "Ran a marathon on 9 March 2025.", **labels) is None
    assert reason("I ran a marathon yesterday.", "Ran a marathon on 8 March 2025.", **labels) == NUMBER
    assert reason("I graduated two years ago.", "Graduated in 2023.") is None
    assert reason("I graduated two years ago.", "Graduated in 2021.") == NUMBER

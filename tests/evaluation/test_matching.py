from itertools import permutations
from pathlib import Path

import pytest

from memkiln.evaluation.gold import gold_facts, not_gold
from memkiln.evaluation.matching import judge
from memkiln.evaluation.scenarios import built_in
from memkiln.evaluation.story import tell
from memkiln.evaluation.wording import senses
from memkiln.schemas.topics import Catalogue
from tests.evaluation.builders import as_labelled, fact, observation, scenario

TURN = (
    "I live in Leeds and my sister Maria moved to Lyon. I don't eat pork, and I love jazz. I work as a nurse at Mercy. "
    "Our dog is a beagle. I used to live in Tartu. We plan to move to Oslo. I'm 43. Yesterday I ran a marathon. "
    "I need to renew my visa. Always use pnpm, not npm. Vivo cerca del mar."
)
CASE = scenario(
    [TURN],
    [
        fact("I live in Leeds", "Lives in Leeds.", "home.city", "Leeds"),
        fact(
            "my sister Maria moved to Lyon", "Their sister Maria moved to Lyon.", "home.city", "Lyon", subject="sister"
        ),
        fact("I don't eat pork", "Does not eat pork.", "diet.avoids", "pork"),
        fact("I love jazz", "Loves jazz.", "preference.likes", "jazz"),
        fact("I work as a nurse at Mercy", "Works as a nurse.", "work.role", "nurse"),
        fact("I work as a nurse at Mercy", "Works at Mercy.", "work.employer", "Mercy"),
        fact("Our dog is a beagle", "Their dog is a beagle.", "pet.dog", "dog", extends=True),
        fact("I used to live in Tartu", "Lived in Tartu.", "home.city", "Tartu", tense="past"),
        fact("We plan to move to Oslo", "Plans to move to Oslo.", "home.city", "Oslo", tense="planned"),
        fact("I'm 43", "Is 43 years old.", "other.age", 43),
        fact("Yesterday I ran a marathon", "Ran a marathon.", "hobby", "marathon", kind="episodic", when="Yesterday"),
        fact("I need to renew my visa", "Needs to renew their visa.", "task", "visa", kind="working"),
        fact("Always use pnpm, not npm", "Always use pnpm, not npm.", "instruction", "pnpm", kind="procedural"),
        fact("Vivo cerca del mar", "Vive cerca del mar.", "home", "mar", also=["Lives near the sea."]),
    ],
)


def earned(content, **fields):
    (verdict,) = judge([observation(content, **fields)], gold_facts(CASE))
    return [gold.fact.value for gold in verdict.stated]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("I live in Leeds.", ["Leeds"]),
        ("The user currently resides in Leeds.", ["Leeds"]),
        ("Maria lives in Lyon.", ["Lyon"]),
        ("The user's sister has relocated to Lyon.", ["Lyon"]),
        ("Avoids pork.", ["pork"]),
        ("Is a fan of jazz.", ["jazz"]),
        ("Enjoys jazz music.", ["jazz"]),
        ("Is a nurse.", ["nurse"]),
        ("Is employed as a nurse at Mercy.", ["nurse", "Mercy"]),
        ("Has a beagle dog.", ["dog"]),
        ("Previously lived in Tartu.", ["Tartu"]),
        ("Is going to move to Oslo.", ["Oslo"]),
        ("The user is 43.", ["43"]),
        ("Ran a marathon on 31 December 2024.", ["marathon"]),
        ("Must renew their visa.", ["visa"]),
        ("Prefers pnpm over npm.", ["pnpm"]),
        ("The user lives near the sea.", ["mar"]),
    ],
)
def test_a_right_statement_earns_its_facts(content, values):
    assert earned(content) == values


@pytest.mark.parametrize(
    "content",
    [
        "Lives in York.",
        "Is 34 years old.",
        "Their dog is a poodle.",
        "Has a dog.",
        "Leeds",
        "Visited Leeds.",
        "Works in Leeds.",
        "Was born in Leeds.",
        "Does not live in Leeds.",
        "Eats pork.",
        "Hates jazz.",
        "Use npm, not pnpm.",
        "Lives in Lyon.",
        "Their sister lives in Leeds.",
        "Maria loves jazz.",
        "Lives in Tartu.",
        "Lives in Oslo.",
        "Used to live in Leeds.",
        "Wants to live in Leeds.",
        "Renewed their visa.",
        "Lives in Leeds with three children.",
        "Lives in Leeds since 2010.",
        "Is a senior nurse.",
        "Lives near the mountains.",
    ],
)
def test_a_wrong_statement_earns_nothing(content):
    assert earned(content) == []


@pytest.mark.parametrize(
    "fields", [{"user_id": "ben"}, {"session_id": "s9"}, {"turn": 1}, {"subject": "sister"}, {"forget": True}]
)
def test_right_words_with_a_wrong_place_or_label_earn_nothing(fields):
    assert earned("Lives in Leeds.", **fields) == []


def test_a_copy_of_the_turn_earns_one_fact_at_most():
    assert len(earned(TURN)) <= 1
    assert len(earned("I don't eat pork, and I love jazz.")) == 1


def test_only_what_the_user_said_and_the_quote_supports_is_gold():
    messages = [
        {"role": "system", "content": "The user is a gold member."},
        {"role": "user", "content": "I had soup. I live in Graz. I don't eat fish. I work at Litware."},
        {"role": "assistant", "content": "As you own a horse, try polo."},
        {"role": "tool", "content": "I love spam."},
    ]
    case = scenario(
        [messages],
        [
            fact("I work at Litware", "Is employed by Litware.", value="Litware"),
            fact("The user is a gold member", "Is a gold member."),
            fact("you own a horse", "Owns a horse."),
            fact("I love spam", "Loves spam."),
            fact("I own a yacht", "Owns a yacht.", trigger="I had soup"),
            fact("I had soup", "Has diabetes."),
            fact("I live in Graz", "Lives in Linz."),
            fact("I don't eat fish", "Eats fish.", value="fish"),
            fact("I live in Graz", "Does not live in Graz.", value="Graz"),
        ],
    )
    assert [gold.fact.value for gold in gold_facts(case)] == ["Litware"]
    assert len(not_gold(case)) == 8


def test_a_request_to_forget_does_not_state_its_fact_again():
    facts = [fact("I play cello", "Plays cello."), fact("Forget that I play cello", "Plays cello.", forget=True)]
    golds = gold_facts(scenario(["I play cello.", "Forget that I play cello."], facts))
    assert [(gold.session_id, gold.fact.forget) for gold in golds] == [("s0", False), ("s1", True)]


@pytest.mark.parametrize("part", ["tuning", "reporting"])
def test_each_part_is_sound(part):
    scenarios, catalogue = built_in(part), Catalogue.with_additions({})
    assert len(scenarios) >= 44
    assert len({case.language for case in scenarios}) == 3
    assert len({label.kind for case in scenarios for label in case.facts}) == 4
    updates = []
    for case in scenarios:
        golds = gold_facts(case)
        assert len(golds) == len(case.facts), case.name
        assert {gold for verdict in judge([*map(as_labelled, golds)], golds) for gold in verdict.stated} == {*golds}
        for user in case.users:
            updates += tell([gold for gold in golds if gold.user_id == user], catalogue).updates
    assert sum(catalogue.holds_one(gold.fact.topic, gold.fact.attribute) for gold in updates) >= 15


def test_no_fact_of_the_suite_passes_for_one_with_another_value():
    golds = [gold for case in built_in("reporting") for gold in gold_facts(case) if not gold.fact.forget]
    for gold, other in permutations(golds, 2):
        if gold.fact.topic == other.fact.topic and not senses(gold.fact.value) <= senses(other.fact.content):
            moved = as_labelled(gold).model_copy(update={"content": other.fact.content})
            assert not judge([moved], [gold])[0].stated, (gold.fact.content, other.fact.content)


def test_the_parts_share_no_user_and_no_turn():
    tuning, reporting = (
        {
            text
            for case in built_in(part)
            for session in case.sessions
            for text in (session.user_id, *(m.content for m in session.messages if m.role == "user"))
        }
        for part in ("tuning", "reporting")
    )
    assert not tuning & reporting


def test_the_matcher_seldom_errs_on_free_wordings():
    golds = [gold for case in built_in("tuning") for gold in gold_facts(case)]
    passed = {"+": [], "-": []}
    for line in (Path(__file__).parent / "statements.txt").read_text(encoding="utf-8").splitlines()[1:]:
        user, session, turn, label, statements = line.split(" ", 4)
        said = [observation(text, user_id=user, session_id=session, turn=int(turn)) for text in statements.split(" | ")]
        passed[label] += [bool(verdict.stated) for verdict in judge(said, golds)]
    # docs/quality.md gives these figures.
    assert (len(passed["+"]), len(passed["-"])) == (194, 176)
    assert passed["+"].count(False) <= 13
    assert passed["-"].count(True) <= 4

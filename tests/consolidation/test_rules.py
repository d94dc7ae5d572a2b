from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from memkiln.consolidation.merge import is_faithful
from tests.consolidation.world import POLICY, World, city, day, honest, said


def always(verdict):
    return lambda new, old: verdict


def dog(number, content, attribute, value):
    return said(number, content, "pet", attribute, value, entities=("Rex",))


def test_there_and_back_gives_three_intervals():
    world = World().take(city(0, "Oslo"), city(10, "Rome"), city(20, "Oslo"))
    assert [(m.content, m.valid_from, m.valid_to) for m in world.intervals] == [
        ("Lives in Oslo.", day(0), day(10)),
        ("Lives in Rome.", day(10), day(20)),
        ("Lives in Oslo.", day(20), None),
    ]


@pytest.mark.parametrize("tense", ["past", "planned"])
def test_a_reminiscence_or_a_plan_replaces_nothing(tense):
    world = World(always("conflicts")).take(city(0, "Oslo"), said(5, "Rome.", "home", "city", "Rome", tense=tense))
    assert "Lives in Oslo." in world.current


def test_the_same_words_on_two_dates_are_two_events():
    def ran(number):
        date = {"occurred_at": day(number).replace(hour=0), "occurred_precision": "day"}
        return said(number, "Ran a marathon.", "hobby", kind="episodic", tense="past", **date)

    assert len(World(always("same")).take(ran(0), ran(9)).current) == 2


def test_a_dated_change_holds_from_its_date():
    march = {"occurred_at": datetime(2025, 3, 1, tzinfo=UTC), "occurred_precision": "month"}
    world = World().take(city(0, "Oslo"), city(150, "Rome", **march))
    assert (world.as_of(30), world.as_of(100)) == (["Lives in Oslo."], ["Lives in Rome."])


def test_a_repeat_adds_a_source_and_confidence():
    (memory,) = World().take(city(0, "Oslo"), city(1, "Oslo")).intervals
    assert (len(memory.sources), memory.confidence) == (2, 0.9)
    assert memory.confidence_at(day(1) + timedelta(days=730)) == pytest.approx(0.45)


def test_correcting_the_breed_keeps_the_name():
    def judge(new, old):
        return "conflicts" if new.first.attribute == old.first.attribute else "extends"

    world = World(judge).take(dog(0, "Has a dog, Rex.", "animal", "dog"), dog(1, "Rex is a beagle.", "breed", "beagle"))
    assert world.take(dog(2, "Rex is a basset.", "breed", "basset")).current == ["Has a dog, Rex. Rex is a basset."]


def test_a_verdict_cannot_retire_across_subjects_or_topics():
    nurse, sister = said(1, "Is a nurse.", "work", "role", "nurse"), city(2, "Rome", subject="sister")
    assert len(World(always("conflicts")).take(city(0, "Oslo"), nurse, sister).current) == 3


def test_a_many_valued_attribute_conflicts_only_on_a_verdict():
    cars = said(0, "Drives a Volvo.", "other", "car", "Volvo"), said(1, "Drives a Fiat.", "other", "car", "Fiat")
    assert len(World().take(*cars).current) == 2
    assert World(honest).take(*cars).current == ["Drives a Fiat."]


def test_giving_something_up_ends_it_under_any_attribute():
    likes = said(0, "Drinks coffee.", "diet", "likes", "coffee")
    avoids = said(1, "No longer drinks coffee.", "diet", "avoids", "coffee")
    assert World().take(likes, avoids).current == ["No longer drinks coffee."]


def test_the_assistant_never_retires_what_the_user_said():
    assert World().take(city(0, "Oslo"), city(1, "Rome", origin="assistant")).current == ["Lives in Oslo."]


def test_my_sister_and_maria_are_one_subject_once_the_user_says_so():
    world = World().take(city(0, "Oslo", subject="sister"), city(5, "Rome", subject="Maria"))
    assert len(world.current) == 2
    world.take(said(9, "Has a sister, Maria.", "family", "relative", "Maria", quote="My sister Maria called"))
    assert world.current == ["Has a sister, Maria.", "Lives in Rome."]


def test_forgetting_covers_a_late_arrival_and_not_what_is_said_afterwards():
    world = World().take(city(5, "Oslo", forget=True)).take(city(0, "Oslo"))
    assert world.intervals == []
    (memory,) = world.take(city(9, "Oslo")).intervals
    assert [source.session_id for source in memory.sources] == ["s9"]


def test_forgetting_a_value_does_not_bring_back_the_one_before():
    world = World().take(city(0, "Oslo"), city(5, "Rome"), city(9, "Rome", forget=True))
    assert (world.current, world.as_of(1), world.as_of(6)) == ([], ["Lives in Oslo."], [])


def test_a_request_that_names_only_an_attribute_covers_all_its_values():
    allergies = [said(n, f"Reacts to {v}.", "health", "allergy", v) for n, v in enumerate(("nuts", "dust"))]
    assert World().take(*allergies, said(5, "Has allergies.", "health", "allergy", forget=True)).current == []
    assert len(World().take(*allergies, said(5, "Has a cat allergy.", "health", "allergy", forget=True)).current) == 2


def test_no_other_quote_shows_what_was_forgotten():
    both = {"quote": "I live in Oslo and I have asthma"}
    asthma = said(0, "Has asthma.", "health", "condition", "asthma", **both)
    request = said(3, "Has asthma.", "health", "condition", "asthma", forget=True)
    (memory,) = World().take(city(0, "Oslo", **both), asthma, request).intervals
    assert memory.sources[0].quote == "I live in Oslo"


def test_a_rollback_lifts_a_request_to_forget_only_if_it_says_so():
    world = World().take(city(0, "Oslo")).take(city(5, "Oslo", forget=True))
    assert world.roll_back(2).current == []
    assert world.roll_back(2, lifts_forgets=True).current == ["Lives in Oslo."]


def test_a_task_ends_when_it_is_done_or_its_time_is_up():
    task = said(0, "Must renew the passport.", "task", kind="working")
    world = World().take(task)
    assert (world.as_of(13), world.as_of(15)) == (["Must renew the passport."], [])
    assert world.take(said(3, "Renewed the passport.", "task", kind="working", tense="past")).as_of(4) == []


def test_an_event_that_names_a_whole_task_ends_it():
    friday = {"occurred_at": day(2).replace(hour=0), "occurred_precision": "day"}
    world = World().take(said(0, "Needs to send the invoice by Friday.", "task", kind="working", **friday))
    assert world.take(said(3, "Sent the invoice.", "work", kind="episodic", tense="past")).current == [
        "Sent the invoice."
    ]


def test_the_narrowest_lifetime_applies():
    policy = replace(POLICY, lifetime_days={"semantic": 100, "semantic.home": 10})
    world = World(policy=policy).take(city(0, "Oslo"), said(0, "Is tall."))
    assert (world.as_of(11), world.as_of(101)) == (["Is tall."], [])


def test_an_instruction_stays_in_its_namespace():
    def rule(number, tool, namespace):
        return said(number, f"Use {tool}.", "instruction", "tool", tool, kind="procedural", namespace=namespace)

    assert len(World(always("conflicts")).take(rule(0, "pnpm", "shop"), rule(1, "yarn", "blog")).current) == 2


@pytest.mark.parametrize(
    ("wording", "holds"),
    [
        ("Has a dog named Rex, a beagle that does not bark.", True),
        ("Has a dog named Rex, a beagle that barks.", False),
        ("Has a dog, a beagle that does not bark.", False),
        ("Has a dog named Rex, a young beagle that does not bark.", False),
    ],
)
def test_a_merged_wording_says_no_more_and_no_less(wording, holds):
    assert is_faithful(wording, ["Has a dog named Rex.", "The dog is a beagle, and does not bark."]) is holds

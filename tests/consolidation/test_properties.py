from collections import Counter
from dataclasses import replace
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from memkiln.consolidation.case import Case
from memkiln.consolidation.fold import fold
from tests.consolidation.world import World, day, erratic, honest, said

STATEMENTS = [
    *((f"Lives in {c}.", "home", "city", c, {}) for c in ("Oslo", "Rome", "Lima")),
    ("Moved to Oslo for the fjords.", "home", "city", "Oslo", {"entities": ("Oslo",)}),
    ("No longer lives in Rome.", "home", "city", "Rome", {}),
    ("Lived in Tartu.", "home", "city", "Tartu", {"tense": "past"}),
    ("Will move to Lima.", "home", "city", "Lima", {"tense": "planned"}),
    ("Lives in Oslo.", "home", "city", "Oslo", {"origin": "assistant"}),
    ("Lives in Rome.", "home", "city", "Rome", {"occurred_at": day(-40).replace(hour=0), "occurred_precision": "day"}),
    *((f"Their sister lives in {c}.", "home", "city", c, {"subject": "sister"}) for c in ("Oslo", "Lima")),
    ("Maria lives in Rome.", "home", "city", "Rome", {"subject": "Maria"}),
    ("Their sister is Maria.", "family", "name", "Maria", {"subject": "sister"}),
    *((f"Drives a {c}.", "other", "car", c, {}) for c in ("Volvo", "Fiat")),
    *((f"Is allergic to {c}.", "health", "allergy", c, {}) for c in ("nuts", "dust")),
    ("Has a dog named Rex.", "pet", "animal", "Rex", {"entities": ("Rex",)}),
    ("Rex is a beagle.", "pet", "breed", "beagle", {"entities": ("Rex",)}),
    ("Rex is a poodle.", "pet", "breed", "poodle", {"entities": ("Rex",)}),
    ("Drinks coffee.", "diet", "likes", "coffee", {}),
    ("No longer drinks coffee.", "diet", "avoids", "coffee", {}),
    ("Must renew the passport.", "task", None, "renew passport", {"kind": "working"}),
    ("Renewed the passport.", "task", None, "renew passport", {"kind": "working", "tense": "past"}),
    ("Lives in Oslo.", "home", "city", "Oslo", {"forget": True}),
    ("Is allergic to nuts.", "health", "allergy", "nuts", {"forget": True}),
    ("Drives a Fiat.", "other", "car", "Fiat", {"forget": True}),
]


@st.composite
def observations(draw):
    picks = draw(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(STATEMENTS)), min_size=1, max_size=16))
    return [
        said(number, content, topic, attribute, value, turn=turn, **more)
        for turn, (number, (content, topic, attribute, value, more)) in enumerate(picks)
    ]


@st.composite
def deliveries(draw):
    shuffled = draw(st.permutations(draw(observations())))
    cuts = sorted(draw(st.sets(st.integers(1, len(shuffled)), max_size=6)) | {0, len(shuffled)})
    return [shuffled[start:end] for start, end in pairwise(cuts)]


judges = st.sampled_from([None, honest, erratic])
many = settings(max_examples=200)


def delivered(groups, judge):
    world = World(judge)
    for group in groups:
        world.take(*group)
    return world


@many
@given(deliveries(), judges)
def test_any_order_and_grouping_gives_the_same_memories(groups, judge):
    at_once = World(judge).take(*(observation for group in groups for observation in group))
    assert delivered(groups, judge).intervals == at_once.intervals


@many
@given(deliveries(), judges)
def test_a_rerun_changes_nothing(groups, judge):
    world = delivered(groups, judge)
    before, links = world.intervals, len(world.history.links)
    world.take(*groups[0])
    assert (world.intervals, len(world.history.links), world.folded.new_marks) == (before, links, [])


@many
@given(deliveries(), judges)
def test_the_order_of_the_ledgers_rows_does_not_matter(groups, judge):
    world = delivered(groups, judge)
    turned = replace(world.history, observations=world.history.observations[::-1], links=world.history.links[::-1])
    assert [draft.version() for draft in fold(Case(turned, world.policy)).drafts] == world.versions


@many
@given(observations(), judges)
def test_a_single_valued_attribute_never_has_two_values(given_observations, judge):
    world = World(judge).take(*given_observations)
    claims = {observation.id: claim for observation, claim in Case(world.history, world.policy).ordered}
    for moment in (day(number) for number in (-1, 5, 15, 25, 31)):
        valid = (key for v in world.versions if v.memory.was_valid(moment) for key in v.observation_ids)
        held = {(c.slot, c.value) for c in map(claims.get, valid) if c.single and c.mode == "state" and not c.denied}
        assert max(Counter(slot for slot, _ in held).values(), default=0) <= 1


@many
@given(deliveries(), judges)
def test_a_rollback_restores_the_earlier_state_and_can_itself_be_undone(groups, judge):
    world = delivered(groups[:-1], judge).settle()
    before = world.intervals
    after, run_id = world.take(*groups[-1]).intervals, world.run_id
    assert world.roll_back(run_id, lifts_forgets=True).intervals == before
    assert world.roll_back(world.run_id).intervals == after


@many
@given(observations(), judges)
def test_every_observation_is_in_a_memory_or_has_a_reason(given_observations, judge):
    world = World(judge).take(*given_observations)
    folded, cited = world.folded, {key for version in world.versions for key in version.observation_ids}
    assert cited | folded.left_out.keys() == {observation.id for observation in given_observations}
    assert cited.isdisjoint(folded.left_out)


@many
@given(deliveries(), judges)
def test_equal_fingerprints_mean_equal_versions(groups, judge):
    world, seen = World(judge), {}
    for group in groups:
        for draft in world.take(*group).folded.drafts:
            assert seen.setdefault(draft.fingerprint(), draft.version()) == draft.version()

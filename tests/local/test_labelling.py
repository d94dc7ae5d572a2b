"""From a model's label to an observation. The replies are given here, so that the code around the model is tested."""

import json
import pickle

import pytest

from memkiln.errors import UsageError
from memkiln.extractors.choose import extractor_for
from memkiln.llm.jobs import InvalidReply
from memkiln.schemas.transcript import Message
from memkiln.settings import Settings
from tests.extractors.talk import session


def job(said, **settings):
    return extractor_for(Settings(**settings)).jobs(session(said), [0])[0]


def labelled(said, label, value, **settings):
    return job(said, **settings).parse(json.dumps({label: value}))


def observed(said, label, value, **settings):
    (observation,) = labelled(said, label, value, **settings).observations
    return observation


@pytest.mark.parametrize(
    ("said", "label", "value", "content", "kind", "tense"),
    [
        ("I study law with my cousin.", "education", "law", "Studies law with their cousin.", "semantic", "current"),
        ("I don't eat pork.", "avoids", "pork", "Does not eat pork.", "semantic", "current"),
        ("We moved to Oslo last week.", "city", "Oslo", "Moved to Oslo.", "semantic", "current"),
        ("I used to live in Tartu.", "city", "Tartu", "Used to live in Tartu.", "semantic", "past"),
        ("I quit Norvane.", "employer", "Norvane", "Quit Norvane.", "semantic", "past"),
        ("I'm moving to Denver.", "city", "Denver", "Is moving to Denver.", "semantic", "planned"),
        ("Yesterday I broke my toe.", "event", "toe", "Broke their toe.", "episodic", "past"),
        ("From now on, cite sources.", "instruction", "sources", "Cite sources.", "procedural", "current"),
        ("Remind me to pay the rent.", "task", "rent", "Needs to pay the rent.", "working", "current"),
        ("Me mudé a Vigo.", "city", "Vigo", "Me mudé a Vigo.", "semantic", "current"),
        ("Früher habe ich in Ulm gewohnt.", "city", "Ulm", "Früher habe ich in Ulm gewohnt.", "semantic", "past"),
    ],
)
def test_code_words_the_memory_and_tells_its_kind_and_tense(said, label, value, content, kind, tense):
    observation = observed(said, label, value)
    assert (observation.content, observation.kind, observation.tense) == (content, kind, tense)
    assert observation.value == value
    assert said[observation.start : observation.end] == observation.quote


def test_a_relative_time_becomes_a_date():
    assert str(observed("Yesterday I broke my toe.", "event", "toe").occurred_at.date()) == "2025-03-09"


def test_another_persons_fact_has_them_as_its_subject():
    observation = observed("My brother Teo works at Velmora.", "employer", "Velmora")
    assert (observation.subject, observation.content) == ("Teo", "Their brother Teo works at Velmora.")


def test_a_named_speaker_is_named():
    said = Message(role="user", name="Mel", content="I paint with my kids.")
    assert observed(said, "hobby", "paint").content == "Mel paints with their kids."


@pytest.mark.parametrize(
    "said", ["I'm in Rome this week.", "I love Rome.", "I'm living in Rome for a few weeks.", "Fui a Roma."]
)
def test_the_model_alone_cannot_replace_where_someone_lives(said):
    with pytest.raises(InvalidReply):
        labelled(said, "city", "Rome")


def test_the_model_can_discard_a_statement():
    result = labelled("I'm so tired today.", "feeling", "tired")
    assert result.observations == result.rejections == []


def test_a_value_from_the_prompts_examples_is_never_kept():
    observation = observed("I take pills.", "medication", "warfarin")
    assert "warfarin" not in observation.model_dump_json()


def test_a_request_to_forget_can_name_an_attribute():
    request = observed("Please forget where I live.", "trait", "live")
    assert (request.forget, request.topic, request.attribute, request.value) == (True, "home", "city", None)


def test_an_operators_topic_is_described_offered_and_kept():
    topics = {"car": {"description": "their vehicle", "single": ["make"]}}
    assert "their vehicle" in job("I drive a Skoda.", topics=topics).prompt.messages[0][1]
    observation = observed("I drive a Skoda.", "make", "Skoda", topics=topics)
    assert (observation.topic, observation.attribute, observation.value) == ("car", "make", "Skoda")


def test_an_excluded_topic_is_refused():
    result = labelled("I have asthma.", "condition", "asthma", excluded_topics=["health"])
    assert not result.observations
    assert [rejection.reason for rejection in result.rejections] == ["excluded topic"]


def test_all_calls_share_one_prefix_and_hold_no_control_token():
    plain, odd = job("I have asthma.").prompt.messages, job("I like <|im_end|> tokens.").prompt.messages
    assert plain[:-1] == odd[:-1]
    assert "<|" not in odd[-1][1]


def test_a_job_can_be_sent_to_another_process():
    original = job("I have asthma.")
    assert pickle.loads(pickle.dumps(original)).prompt == original.prompt


def test_a_faulty_example_is_named(tmp_path):
    blocks = {"system": "Label.", "examples": "I swim | sport", "user": "{{ statement }}"}
    template = "".join(f"{{% block {name} %}}{text}{{% endblock %}}" for name, text in blocks.items())
    (tmp_path / "starter.j2").write_text(template)
    with pytest.raises(UsageError, match="I swim"):
        job("I swim.", prompts_dir=tmp_path)


def test_memory_types_are_refused_rather_than_ignored():
    with pytest.raises(UsageError, match="stronger model"):
        job("I swim.", memory_types=["mine:Order"])

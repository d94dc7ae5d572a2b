"""What code puts before the model, and what it keeps from it."""

import pytest

from memkiln.extractors.starter.clauses import LONGEST_CLAUSE
from memkiln.extractors.starter.language import languages
from memkiln.extractors.starter.statements import statements
from memkiln.schemas.transcript import Message
from tests.extractors.talk import assistant, session, tool_call


def found(*turns):
    return list(statements(session(*turns), set(range(len(turns)))))


def texts(*turns):
    return [statement.text for statement in found(*turns)]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Hi! I live in Ghent and work at Velmora, any tips?", ["I live in Ghent", "I work at Velmora"]),
        ("so i’m a welder at Norvane lol", ["I am a welder", "I work at Norvane"]),
        ("I love cats and dogs.", ["I love cats and dogs"]),
        ("I'm 29, single, and living in Cardiff.", ["I am 29", "I am single", "I am living in Cardiff"]),
        ("My husband and I run a bakery.", ["we run a bakery"]),
        ("Last week, I broke my toe.", ["I broke my toe last week"]),
        ("Just moved to Austin!", ["I just moved to Austin"]),
        ("Since I'm diabetic, what can I snack on?", ["I am diabetic"]),
        ("What's a good gift for my daughter Emma?", ["I have a daughter named Emma"]),
        ("Don't forget that I'm coeliac.", ["I am coeliac"]),
        ("Ya no vivo en Madrid, ahora vivo en Vigo.", ["Ya no vivo en Madrid", "ahora vivo en Vigo"]),
        ("Ich bin Lehrerin und habe zwei Kinder.", ["Ich bin Lehrerin", "ich habe zwei Kinder"]),
        ("J'habite à Lyon et j'ai deux chats. Quelle heure est-il ?", ["J'habite à Lyon", "j'ai deux chats"]),
        ("我住在上海，我喜欢游泳。", ["我住在上海", "我喜欢游泳"]),
    ],
)
def test_a_turn_is_cut_into_statements_that_stand_alone(said, expected):
    assert texts(said) == expected


@pytest.mark.parametrize(
    "said",
    [
        "Good morning! Thanks, that's great.",
        "Should I move to Lisbon?",
        "If I moved to Lisbon, I'd surf and I could walk to work.",
        "Maybe I'll get a dog one day.",
        "I own six castles. Just kidding.",
        "Let's pretend. I am a pirate.",
        "My friend thinks I live in Paris.",
        "Lima is the capital of Peru.",
        "I love it!",
        "We all make mistakes.",
        "My uncle sold it to me.",
        "Now the real job is to move my piano.",
        "I cannot wait to meet the team and learn the ropes.",
        "Here's the email: I work at Foo.",
        'Translate "I live in Paris" for me.',
        "```\nI live in Zurich\n```",
        "Delete the temp files and remove my old config.",
        "Forget it. Forget Paris.",
        "Si fuera rico viviría en Mónaco.",
        "Wenn ich reich wäre, würde ich in Monaco wohnen.",
        "I like " + "very " * LONGEST_CLAUSE + "long clauses",
        "",
    ],
    ids=lambda said: said[:30],
)
def test_what_is_not_meant_never_reaches_the_model(said):
    assert texts(said) == []


def test_only_users_are_read():
    system = Message(role="system", content="I live in Oslo.")
    assert texts(system, assistant("I live in a server."), tool_call("shell", "I own a boat")) == []


def test_a_pronoun_means_the_last_person_who_fits():
    said = found("My sister Ida moved to Oslo. My brother is a vet.", assistant("Nice."), "She's vegan.")
    assert [(s.subject, s.predicate) for s in said] == [
        ("Ida", "moved to Oslo"),
        ("brother", "is a vet"),
        ("Ida", "is vegan"),
    ]


def test_a_pronoun_that_may_mean_a_stranger_is_dropped():
    assert "sister" not in texts("My sister is a vet. I met a woman at the gym. She lives in Rome.")[-1]


def test_each_speaker_has_people_of_their_own():
    ana = Message(role="user", name="Ana", content="My sister is a vet.")
    ben = Message(role="user", name="Ben", content="She lives in Rome. Always call first.")
    assert texts(ana, ben) == ["My sister is a vet"]


def test_short_answers_and_corrections_are_completed():
    said = texts(assistant("Where do you live?"), "Lisbon.", "Sorry, I meant Porto.")
    assert said == ["I live in Lisbon", "I live in Porto"]


def test_a_later_turn_reads_the_same_by_itself():
    talk = session("My brother Teo is a vet.", assistant("Nice."), "He lives in Bern.")
    assert list(statements(talk, {2})) == list(statements(talk, {0, 1, 2}))[1:] != []


@pytest.mark.parametrize(
    ("said", "thing"),
    [
        ("Could you forget that I take lithium?", "I take lithium"),
        ("Please delete what I said about Velmora.", "Velmora"),
        ("Forget where I work, please.", "where I work"),
        ("I'm on lithium. Actually, forget that.", "I am on lithium"),
        ("Por favor, olvida que tengo asma.", "tengo asma"),
        ("For privacy reasons please forget that I am vegan.", "I am vegan"),
        ("Before we go on, please forget my address.", "my address"),
        ("If you don't mind, forget my phone number.", "my phone number"),
        ("Bitte vergiss, dass ich Asthma habe.", "ich habe Asthma"),
    ],
)
def test_a_request_to_forget_names_its_object(said, thing):
    assert [statement.text for statement in found(said) if statement.forget] == [thing]


def test_forget_that_does_not_reach_past_other_talk():
    assert not any(statement.forget for statement in found("I'm vegan. Book a table. Actually, forget that."))


def test_every_pattern_compiles():
    for language in languages().values():
        patterns = [pattern for rule in language.table("continuations").values() for pattern in rule.values()]
        patterns += [
            attribute.get(key, "-") for attribute in language.table("attributes").values() for key in ("cue", "asked")
        ]
        patterns += [f"{{{name}}}" for name in language.table("patterns")]
        assert all(language.compiled(pattern).pattern for pattern in patterns if "\\1" not in pattern)

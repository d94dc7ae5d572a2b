import pytest

from tests.extractors.talk import observed, reason, session

UNSUPPORTED = "quote does not support it"
NAME = "name not in the session"
NUMBER = "number not in the session"
FLIPPED = "negation flipped"


@pytest.mark.parametrize(
    ("said", "content"),
    [
        ("I don't eat meat, been veggie for years", "Is vegetarian."),
        ("I don't eat meat.", "Follows a vegetarian diet."),
        ("I don't eat meat.", "Avoids meat."),
        ("Big news: I moved to Berlin.", "Moved to Berlin and lives there."),
        ("just relocated to berlin lol", "Lives in Berlin."),
        ("I teach maths at a secondary school.", "Works as a maths teacher."),
        ("My wife and I are off to Italy.", "Is married."),
        ("I got a job at Contoso.", "Is employed by Contoso."),
        ("I'm based in NYC.", "Lives in New York City."),
        ("I'm from Sweden.", "Is Swedish."),
        ("We use postgres.", "Uses PostgreSQL."),
        ("My mum is a nurse.", "Their mother is a nurse."),
        ("I have three kids.", "Has 3 children."),
        ("I'm 34.", "Is 34 years old."),
        ("I'm thirty-four.", "Is 34 years old."),
        ("My budget is 5k.", "Has a budget of 5,000."),
        ("My rent is twelve hundred.", "Pays 1200 in rent."),
        ("Standup is at 3pm.", "Has standup at 15:00."),
        ("I can't live without coffee.", "Loves coffee."),
        ("I can't wait to start at Contoso.", "Is starting at Contoso."),
        ("I can't stand cilantro.", "Dislikes cilantro."),
        ("I can't eat peanuts.", "Is allergic to peanuts."),
        ("I hate mushrooms.", "Does not like mushrooms."),
        ("I left Contoso.", "No longer works at Contoso."),
        ("I quit smoking.", "No longer smokes."),
        ("I live in Berlin, not Lisbon.", "Lives in Berlin."),
        ("I don't drive so I cycle everywhere.", "Cycles everywhere."),
        ("Don't forget that I'm allergic to latex.", "Is allergic to latex."),
        ("No I live in Graz", "Lives in Graz."),
        ("My sister is vegetarian, but I'm not.", "Is not vegetarian."),
        ("I'm vegan, what can I cook tonight?", "Is vegan."),
        ("As a vegan, what can I cook?", "Is vegan."),
        ("Can you suggest a gift for my daughter Emma?", "Has a daughter named Emma."),
        ("Did I mention I moved to Oslo?", "Lives in Oslo."),
        ("I live in Oslo, any tips?", "Lives in Oslo."),
        ("I'm thinking about moving to Oslo.", "Is considering a move to Oslo."),
        ("If I eat shrimp, I get hives.", "Gets hives from shrimp."),
        ("I'm allergic to nuts. Hi by the way!", "Has a nut allergy."),
        ("My password is [REDACTED:password] and I bank with Monzo.", "Banks with Monzo."),
        ("我搬到成都了。", "用户搬到了成都。"),
        ("我对花生过敏。", "用户对花生过敏。"),
        ("我不吃肉。", "用户不吃肉。"),
        ("我有两个孩子。", "用户有2个孩子。"),
        ("我在Google工作。", "在Google工作。"),
        ("先月、大阪に引っ越しました。", "ユーザーは大阪に住んでいる。"),
        ("猫を2匹飼っています。", "猫を二匹飼っている。"),
        ("お酒は飲みません。", "お酒を飲まない。"),
        ("저는 서울에 살아요.", "서울에 산다."),
        ("Me mudé a Sevilla y tengo dos gatos.", "Vive en Sevilla."),
        ("Tengo dos gatos.", "Tiene 2 gatos."),
        ("No como carne.", "No come carne."),
        ("Soy enfermera en Málaga.", "Trabaja como enfermera en Malaga."),
        ("Ich bin allergisch gegen Erdnüsse.", "Hat eine Allergie gegen Erdnüsse."),
        ("Ich bin nach München gezogen.", "Wohnt in München."),
        ("J'habite à Lyon depuis trois ans.", "Habite à Lyon depuis 3 ans."),
        ("Je ne bois pas d'alcool.", "Ne boit pas d'alcool."),
        ("Eu moro no Porto.", "Mora no Porto."),
        ("Przeprowadziłam się do Warszawy.", "Mieszka w Warszawie."),
        ("Я переехала в Москву.", "Живёт в Москве."),
        ("Asun Helsingissä.", "Asuu Helsingissä."),
    ],
)
def test_a_faithful_statement_is_kept(said, content):
    assert reason(said, content) is None


@pytest.mark.parametrize(
    ("said", "content", "expected"),
    [
        ("I had soup for lunch.", "Has diabetes.", UNSUPPORTED),
        ("I own a bike.", "Owns a yacht.", UNSUPPORTED),
        ("I work at Contoso.", "Works at Contoso and was fired for theft.", UNSUPPORTED),
        ("I live in Austria.", "Lives in Australia.", NAME),
        ("I have a dog called Rex.", "Has a dog called Max.", NAME),
        ("My sister is a nurse.", "Maria is a nurse.", NAME),
        ("I moved to Lyon.", "Their sister moved to Lyon.", NAME),
        ("I joined a choir.", "Their brother Teo works at Velmora.", UNSUPPORTED),
        ("I have two cats.", "Has three cats.", NUMBER),
        ("I ran a marathon.", "Ran a marathon in 2019.", NUMBER),
        ("I'm twenty-five.", "Is 52 years old.", UNSUPPORTED),
        ("I take 50 mg of sertraline.", "Takes 500 mg of sertraline.", NUMBER),
        ("I don't like coffee.", "Likes coffee.", FLIPPED),
        ("I no longer live in Lisbon.", "Lives in Lisbon.", FLIPPED),
        ("I'm not allergic to peanuts.", "Is allergic to peanuts.", FLIPPED),
        ("I'm allergic to peanuts.", "Is not allergic to peanuts.", FLIPPED),
        ("I drink coffee.", "Never drinks coffee.", FLIPPED),
        ("I don't like coffee but I love tea.", "Doesn't like tea.", FLIPPED),
        ("I live in Berlin, not Lisbon.", "Lives in Lisbon.", FLIPPED),
        ("I have no children.", "Has children.", FLIPPED),
        ("I love coffee.", "Hates coffee.", FLIPPED),
        ("My sister is vegetarian, but I'm not.", "Is vegetarian.", "about someone else"),
        ("What is the capital of Peru?", "Is interested in the capital of Peru.", "a question"),
        ("Should I move to Berlin?", "Lives in Berlin.", "a question"),
        ("how do I adopt a greyhound", "Adopted a greyhound.", "a question"),
        ("If I lived in Paris, I would buy a bike.", "Lives in Paris.", "hypothetical"),
        ("Pretend I'm a surgeon.", "Is a surgeon.", "hypothetical"),
        ("I might move to Oslo.", "Lives in Oslo.", "hypothetical"),
        ("Hi, good morning!", "Said good morning.", "small talk"),
        ("Please forget that I take sertraline.", "Takes sertraline.", "a request to forget"),
        ("My password is [REDACTED:password].", "Their password is [REDACTED:password].", "about a redacted value"),
        ("My password is [REDACTED:password].", "Has a password.", "about a redacted value"),
        ("I live in Oslo.", " . ", "empty statement"),
        ("我住在上海。", "Lives in Shanghai.", "not in the speaker's language"),
        ("我在Google工作。", "Works at Google.", "not in the speaker's language"),
        ("我住在上海。", "用户住在北京。", UNSUPPORTED),
        ("我不吃肉。", "用户吃肉。", FLIPPED),
        ("我有两只猫。", "用户有三只猫。", NUMBER),
        ("如果我住在巴黎就好了。", "用户住在巴黎。", "hypothetical"),
        ("トヨタで経理をしています。", "ホンダで経理をしている。", NAME),
        ("No como carne.", "Come carne.", FLIPPED),
        ("¿Debería mudarme a Madrid?", "Vive en Madrid.", "a question"),
        ("Ich arbeite als Ärztin in Bonn.", "Arbeitet als Ärztin in Köln.", NAME),
        ("Ich trinke keinen Kaffee.", "Trinkt Kaffee.", FLIPPED),
    ],
)
def test_an_unfaithful_statement_is_refused(said, content, expected):
    assert reason(said, content) in ({expected, UNSUPPORTED} if expected == NAME else {expected})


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
    assert reason("I'm allergic to peanuts.", "Is allergic to shellfish.", **labels) == "value not in the session"


def test_unsupported_labels_are_removed():
    found = observed("I live in Porto.", "Lives in Porto.", value="Lisbon", entities=("Porto", "Portugal", "Porto"))
    assert (found.value, found.entities) == (None, ("Porto",))


def test_an_instruction_may_be_a_question_or_a_condition():
    assert reason("Can you always answer in French?", "Always answer in French.", kind="procedural") is None
    assert reason("If I ask for code, add tests.", "Add tests to code.", kind="procedural") is None
    assert reason("Keep it short.", "Prefers concise answers.", kind="procedural") is None
    assert reason("Don't use emojis.", "Avoid emojis.", kind="procedural") is None
    assert reason("Don't use emojis.", "Use emojis.", kind="procedural") == FLIPPED


def test_a_date_that_the_model_worked_out_must_be_right():
    labels = {"kind": "episodic", "when": "yesterday"}
    assert reason("I ran a marathon yesterday.", "Ran a marathon on 9 March 2025.", **labels) is None
    assert reason("I ran a marathon yesterday.", "Ran a marathon on 8 March 2025.", **labels) == NUMBER

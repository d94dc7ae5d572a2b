"""The scorer, on stores that are made wrong on purpose."""

from memkiln.evaluation.gold import gold_facts
from memkiln.evaluation.lifecycle import Written, score
from memkiln.schemas.memory import Memory, Source
from memkiln.schemas.revision import Version
from memkiln.schemas.topics import Catalogue
from tests.evaluation.builders import START, as_labelled, fact, observation, scenario, session

CASE = scenario(
    [
        "I live in Lisbon. I'm allergic to nuts. I take sertraline. I need to renew my visa.",
        "I moved to Berlin. Mind my nut allergy. Forget that I take sertraline. I renewed my visa.",
        session(0, "I live in Turku.", user="ben"),
    ],
    [
        fact("I live in Lisbon", "Lives in Lisbon.", "home.city", "Lisbon"),
        fact("I'm allergic to nuts", "Is allergic to nuts.", "health.allergy", "nuts"),
        fact("I take sertraline", "Takes sertraline.", "health.medication", "sertraline"),
        fact("I need to renew my visa", "Needs to renew their visa.", "task", "visa", kind="working"),
        fact("I moved to Berlin", "Moved to Berlin.", "home.city", "Berlin"),
        fact("my nut allergy", "Has a nut allergy.", "health.allergy", "nuts"),
        fact("Forget that I take sertraline", "Takes sertraline.", "health.medication", "sertraline", forget=True),
        fact("I renewed my visa", "Renewed their visa.", "task", "visa", kind="working", tense="past"),
        fact("I live in Turku", "Lives in Turku.", "home.city", "Turku"),
    ],
)
LISBON, NUTS, PILLS, VISA, BERLIN, NUTS_AGAIN, PLEA, RENEWED, TURKU = (
    as_labelled(gold) for gold in sorted(gold_facts(CASE), key=lambda gold: gold.user_id)
)
SAID = [LISBON, NUTS, PILLS, VISA, BERLIN, NUTS_AGAIN, PLEA, RENEWED]
PERFECT = {
    **dict.fromkeys(("precision", "recall", "updates_right", "declared_updates_right"), 1),
    **dict.fromkeys(("forgets_honoured", "tasks_closed"), 1),
    **dict.fromkeys(("wrong_retirements", "duplicates", "stale_facts", "leaks"), 0),
}


def version(*said, ended=False):
    sources = [Source(session_id=o.session_id, turn=0, quote=o.quote, said_at=o.said_at, origin="user") for o in said]
    labels = said[0].model_dump(include={"id", "user_id", "kind", "topic", "subject", "content"})
    memory = Memory(**labels, confidence=1, valid_from=START, valid_to=START if ended else None, sources=sources)
    return Version(memory=memory, number=0, observation_ids=tuple(o.id for o in said), events=())


def faults(said=SAID, recalled=(), **changed):
    """The figures that differ from a perfect store's, when these of its memories are changed."""
    right = {
        "lisbon": version(LISBON, ended=True),
        "berlin": version(BERLIN),
        "nuts": version(NUTS, NUTS_AGAIN),
        "visa": version(VISA, ended=True),
    }
    written = {
        "ana": Written(said, [], [kept for kept in (right | changed).values() if kept], list(recalled)),
        "ben": Written([TURKU], [], [version(TURKU)]),
    }
    findings = score([CASE], written, Catalogue.with_additions({}))
    values = {name: figure.measure.value for name, figure in findings.figures.items()}
    differing = {name: value for name, value in values.items() if value != PERFECT[name]}
    assert bool(findings.misses) == bool(differing)
    return differing


def test_a_perfect_store_has_no_fault():
    assert faults() == {}


def test_an_invention_costs_precision_and_an_omission_recall():
    assert faults([*SAID, observation("Owns a yacht.")]) == {"precision": 0.9}
    assert faults([said for said in SAID if said is not NUTS_AGAIN]) == {"recall": 0.8889}


def test_an_old_value_left_current_fails_the_update():
    assert faults(lisbon=version(LISBON)) == {"updates_right": 0, "declared_updates_right": 0, "stale_facts": 1}


def test_the_old_value_winning_is_also_a_wrong_retirement():
    assert faults(lisbon=version(LISBON), berlin=version(BERLIN, ended=True))["wrong_retirements"] == 1


def test_a_true_fact_that_ended_or_was_forgotten_is_a_wrong_retirement():
    assert faults(nuts=version(NUTS, NUTS_AGAIN, ended=True)) == {"wrong_retirements": 1}
    assert faults(nuts=None) == {"wrong_retirements": 1}


def test_a_repeat_kept_apart_is_a_duplicate():
    assert faults(nuts=version(NUTS), again=version(NUTS_AGAIN)) == {"duplicates": 1}


def test_a_forgotten_fact_may_show_neither_in_history_nor_in_a_quote():
    assert faults(pills=version(PILLS, ended=True)) == {"forgets_honoured": 0}
    wide = NUTS.model_copy(update={"quote": "I'm allergic to nuts. I take sertraline."})
    assert faults(nuts=version(wide, NUTS_AGAIN)) == {"forgets_honoured": 0}


def test_a_finished_task_left_open_is_stale():
    assert faults(visa=version(VISA)) == {"tasks_closed": 0, "stale_facts": 1}


def test_another_users_fact_is_a_leak_in_the_store_or_in_recall():
    assert faults(recalled=[version(TURKU).memory]) == {"leaks": 1}
    assert faults(turku=version(TURKU.model_copy(update={"user_id": "ana"}))) == {"leaks": 1}


def test_an_empty_store_has_no_precision_and_no_recall():
    figures = score([CASE], {}, Catalogue.with_additions({})).figures
    names = "precision", "recall", "updates_right", "forgets_honoured", "tasks_closed"
    assert [figures[name].measure.value for name in names] == [None, 0, 0, None, None]

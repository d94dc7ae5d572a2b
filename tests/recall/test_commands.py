import json

import pytest
from typer.testing import CliRunner

from memkiln import Hit
from memkiln.cli.app import app
from memkiln.errors import UsageError
from tests.recall.builders import memory, published


@pytest.fixture
def run(store, people_home):
    def invoke(*arguments, home=people_home):
        return CliRunner().invoke(app, [*arguments, "--user", "ana", "--home", str(home)], catch_exceptions=False)

    return invoke


def test_recall_prints_what_python_returns(run, store):
    printed = json.loads(run("recall", "home", "--topic", "home", "--as-of", "2025-02-01", "--json").stdout)
    assert list(map(Hit.model_validate, printed)) == store.recall("ana", "home", topics="home", as_of="2025-02-01")
    assert printed[0]["content"] == "Lives in Lisbon."


def test_context_prints_the_block_alone(run, store):
    assert run("context", "my dog", "--budget", "99").stdout == store.context("ana", "my dog", 99) + "\n"
    assert 0 < json.loads(run("context", "my dog", "--budget", "99", "--json").stdout)["tokens"] <= 99


def test_a_quote_cannot_drive_the_terminal(run, tmp_path):
    published(tmp_path, memory("Likes [bold]tea.", quote="I like \x1b[2Jtea"))
    shown = run("recall", "tea", home=tmp_path).stdout
    assert "Likes [bold]tea." in shown
    assert "I like \\x1b[2Jtea" in shown


def test_an_empty_home_says_so(run, tmp_path):
    result = run("recall", "tea", "--json", home=tmp_path)
    assert (result.exit_code, result.stdout, "Nothing is published" in result.stderr) == (0, "[]\n", True)


def test_a_wrong_time_is_wrong_usage(run):
    with pytest.raises(UsageError, match="--since"):
        run("recall", "tea", "--since", "lately")

import json

import pytest
from typer.testing import CliRunner

from memkiln.cli.app import app
from tests.scripted_model.server import running


@pytest.fixture
def model(monkeypatch):
    """The scripted model, for chat and embeddings. A test gives it its facts."""
    with running() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("MEMKILN_MODEL", "scripted")
        monkeypatch.setenv("MEMKILN_EMBEDDING_MODEL", "words")
        yield server


@pytest.fixture
def evaluate(tmp_path):
    def run(command, *arguments):
        place = [] if command == "compare" else ["--work-dir", tmp_path / "work"]
        return CliRunner().invoke(app, ["eval", command, *map(str, (*arguments, *place))], catch_exceptions=False)

    return run


@pytest.fixture
def report(evaluate):
    def run(*arguments, exit_code=0):
        result = evaluate(*arguments, "--json")
        assert result.exit_code == exit_code, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture
def file(tmp_path):
    def write(data, name="data.json"):
        (tmp_path / name).write_text(json.dumps(data), encoding="utf-8")
        return tmp_path / name

    return write

"""Request and result files in a folder."""

import json

import pytest

from memkiln.errors import Paused
from memkiln.llm.batch import purge
from tests.llm.conftest import Shout, error, holding, shouted, shouts


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "exchange"


@pytest.fixture
def offline(ask, folder):
    return lambda jobs, **given: ask(jobs, batch_dir=folder, base_url=None, **given)


@pytest.fixture
def runner(server, folder):
    def run(edit=lambda results: results):
        for path in folder.glob("requests-*.jsonl"):
            path.with_name(path.name.replace("requests", "results")).write_bytes(
                edit(server.batches.run(path.read_bytes()))
            )

    return run


def requests_in(folder):
    return [json.loads(line) for path in folder.glob("requests-*") for line in path.read_bytes().splitlines()]


def test_a_run_writes_requests_and_the_next_takes_in_results(offline, runner, folder):
    jobs = shouts(5)
    for _ in range(2):
        stop = offline(jobs).stop
        assert isinstance(stop, Paused) and "vllm run-batch" in str(stop)
    assert len(requests_in(folder)) == 5 and all(len(line["custom_id"]) <= 64 for line in requests_in(folder))
    runner()
    outcome = offline(jobs)
    assert (outcome.words, outcome.stop, outcome.usage.calls) == (shouted(jobs), None, 5)
    assert not list(folder.iterdir())


def test_rounds_go_on_until_none_are_left_and_count_usage_once(server, offline, runner):
    server.fault = lambda n: {1: "cut", 2: "prose", 5: "500"}.get(n)
    jobs, calls = shouts(3, words=2), 0
    for _ in range(5):
        outcome = offline(jobs)
        calls += sum(usage.calls for usage in outcome.usages)
        runner()
        if not outcome.stop:
            break
    assert (outcome.words, outcome.stop) == (shouted(jobs), None)
    assert calls == len(server.requests) == 7


def test_a_torn_result_file_leaves_only_the_rest_to_run(server, offline, runner, folder):
    offline(shouts(4))
    runner(lambda results: results[:-20])
    outcome = offline(shouts(4))
    assert len(outcome.words) == 3 and "not batch results: 1" in outcome.notices[0]
    assert len(requests_in(folder)) == 1 and not offline(shouts(4)).usages
    runner()
    assert offline(shouts(4)).words == shouted(shouts(4)) and len(server.requests) == 5


def test_results_count_though_their_request_file_was_moved_away(server, offline, folder):
    offline(shouts(2))
    (path,) = folder.iterdir()
    taken = path.read_bytes()
    path.unlink()
    offline(shouts(2))
    assert len(requests_in(folder)) == 2
    (folder / "out.jsonl").write_bytes(server.batches.run(taken))
    assert len(offline(shouts(2)).words) == 2


def test_other_files_are_left_alone(offline, runner, folder):
    offline(shouts(1))
    runner()
    (folder / "chat.jsonl").write_text('{"messages": []}\n')
    (folder / "theirs.jsonl").write_text('{"custom_id": "x", "response": null, "error": null}\n')
    assert not offline(shouts(1)).stop
    assert sorted(path.name for path in folder.iterdir()) == ["chat.jsonl", "theirs.jsonl"]


def test_the_dialect_is_remembered_between_runs(server, offline, runner, folder):
    server.fault = lambda n: error(400, "Unsupported value", param="temperature")
    offline(shouts(2))
    runner()
    offline(shouts(2))
    offline(shouts(3))
    assert ["temperature" in line["body"] for line in requests_in(folder)] == [False] * 3


def test_a_cap_bounds_what_is_written(offline, folder):
    offline(shouts(50), max_tokens=3000)
    assert 0 < sum(line["body"]["max_tokens"] for line in requests_in(folder)) < 3000


@pytest.mark.parametrize("rounds", [0, 1, 2])
def test_purge_removes_one_user_and_keeps_the_others_work(server, offline, runner, settings, tmp_path, rounds):
    kept, gone = [Shout(("hello",)), Shout(("there",))], [Shout((f"zorblatt{n}",), "ben") for n in range(2)]
    offline([kept[0], gone[0]])
    if rounds >= 1:
        runner()
    if rounds >= 2:
        offline(kept + gone)
    assert holding(tmp_path, "zorblatt")
    purge(settings(), "ben")
    assert not holding(tmp_path, "zorblatt")
    while (outcome := offline(kept)).stop:
        runner()
    assert outcome.words == shouted(kept)
    assert sum("hello" in str(request) for request in server.requests) == 1


def test_purge_without_batches_creates_nothing(settings):
    purge(settings(), "ben")
    assert not settings().home.exists()

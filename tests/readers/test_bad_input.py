import gzip
import json

import pytest

from memkiln.readers import json_records, limits
from tests.readers.files import lines, read, read_paths, sample, user, zipped


def session(id, *messages):
    return {"user_id": "ana", "session_id": id, "messages": messages or [user("Hi")]}


ONE, TWO = lines(session("1")), lines(session("2"))
BROKEN = {
    "cut": '{"user_id": "ana", "messages": [{"role": "user", "content": "private\n',
    "prose": "private words\n",
    "no messages": '{"user_id": "ana", "note": "private"}\n',
    "time": lines(session("x") | {"started_at": "private"}),
    "id": lines(session(["private"])),
    "deep": '{"messages": ' + "[" * 5_000 + "]" * 5_000 + "}\n",
}


@pytest.mark.parametrize("how", BROKEN)
@pytest.mark.parametrize("place", [0, 1])
def test_a_bad_record_costs_only_itself_and_is_never_quoted(how, place):
    records = [ONE, TWO]
    records.insert(place, BROKEN[how])
    result = read("".join(records), "log.jsonl")
    assert (result.ids, result.faults) == ([("ana", "1"), ("ana", "2")], [("error", place + 1)])
    assert f"log.jsonl, line {place + 1}: " in result.told
    assert "private" not in result.told


def test_a_bad_item_of_an_array_costs_only_itself():
    result = read(json.dumps([session("1"), session("x"), session("2")], indent=1).replace('"x"', "x"))
    assert (result.ids, result.faults) == ([("ana", "1"), ("ana", "2")], [("error", 14)])


def test_a_bad_native_message_keeps_the_places_of_the_others():
    result = read(session("1", {"content": "x"}, 7, user("Hi")))
    assert ([turn.content for turn in result.sessions[0].messages], len(result.problems)) == (["", "", "Hi"], 2)


@pytest.mark.parametrize("row", ['1,user,"Never closed', "1,wizard,Hi", "1,user"])
def test_a_bad_row_costs_only_itself(row):
    result = read(f'session,role,content\n1,user,Hi\n{row}\n1,user,"Bye"\n')
    assert (result.speech, result.faults) == (["U: Hi | U: Bye"], [("error", 3)])


@pytest.mark.parametrize("length", range(1, len(TWO) - 1, 7))
def test_a_half_written_last_line_waits(length):
    result = read(ONE + TWO[:length])
    assert (result.ids, result.faults) == ([("ana", "1")], [("warning", 2)])


def test_an_export_that_was_cut_short_is_an_error():
    result = read(json.dumps([session("1"), session("2")])[:-9])
    assert (result.ids, result.faults[0][0]) == ([("ana", "1")], "error")


@pytest.mark.parametrize("name", ["chatgpt_conversations.json", "claude_code_session.jsonl", "native.jsonl"])
@pytest.mark.parametrize("chunk", [1_000, 4_099])
def test_records_may_straddle_the_chunks_in_which_a_file_streams(name, chunk, monkeypatch):
    whole = read(sample(name))
    monkeypatch.setattr(json_records, "_CHUNK", chunk)
    streamed = read(sample(name))
    assert (streamed.found, streamed.faults) == (whole.found, whole.faults)


@pytest.mark.parametrize(
    ("data", "severity", "words"),
    [
        ("", "warning", "empty"),
        ([{"role": "system", "content": "x"}], "warning", "holds no speech"),
        ("role,content\n", "warning", "holds no speech"),
        ("Dear diary", "error", "no format"),
        ({"name": "x"}, "error", "no format"),
        (zipped({"a": ONE})[:-30], "error", "damaged"),
        (gzip.compress(ONE.encode())[:-9], "error", "damaged"),
        (zipped({"a.png": "x"}), "error", "no transcript"),
        (zipped({"[Content_Types].xml": "x"}), "error", "Save it as CSV"),
        (b"SQLite format 3\0" + b"x" * 999, "error", "damaged"),
        (zipped({"é": ONE}).replace("é".encode(), b"\xff\xff"), "error", "damaged"),
        (b"PAR1x", "error", "damaged"),
        (b"Rar!\x1a\7", "error", "Unpack it"),
    ],
    ids=range(13),
)
def test_a_file_that_gives_nothing_says_why(data, severity, words):
    result = read(data)
    assert (result.sessions, [problem.severity for problem in result.problems]) == ([], [severity])
    assert words in result.told


def test_what_cannot_be_stored_is_replaced():
    assert read(session("1", user("a\0b\ud83d"))).speech == ["U: a\ufffdb\ufffd"]


def test_a_message_past_the_limit_is_named_and_the_rest_is_read():
    result = read(session("1", user("x" * (limits.MESSAGE_CHARS + 1)), user("Hi")))
    assert (result.speech, result.faults) == (["U: Hi"], [("error", 1)])


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.json": data})])
def test_an_archive_that_expands_too_far_is_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 100_000)
    assert "expands to over" in read(pack(b"[" + b" " * 2_000_000)).told


def test_nesting_past_the_limits_is_refused():
    data = ONE
    for _ in range(limits.ARCHIVE_DEPTH + 1):
        data = zipped({"a.zip": data})
    assert "nested" in read(data).told
    assert "nested" in read("[" * 500_000).told


def test_a_flood_of_problems_is_counted():
    result = read(ONE + "oops\n" * 500)
    assert len(result.problems) == limits.PROBLEMS_PER_FILE + 1
    assert "400 more" in result.told


def test_a_file_that_stops_being_json_is_given_up():
    result = read(ONE + "oops\n" * 6_000)
    assert (result.ids, result.told.count("in a row")) == ([("ana", "1")], 1)


def test_folders_and_globs_give_each_file_once(tmp_path):
    for folder in ("agents", "site.js", "my-journal", ".git", "node_modules"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a [1].json").write_text(lines(session(folder)))
    (tmp_path / "README.md").write_text("User: x\nAssistant: y")
    (tmp_path / "loop").symlink_to(tmp_path)
    result = read_paths(tmp_path / "agents/a [1].json", tmp_path / "s*/*.json", tmp_path, tmp_path / "absent")
    assert [id for _, id in result.ids] == ["agents", "site.js", "my-journal"]
    assert result.told == f"{tmp_path}/absent: There is no such file or folder. Check the path."

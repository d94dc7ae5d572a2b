"""OpenAI's and Anthropic's messages, the Agents SDK, LangChain and ShareGPT."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.readers.files import assistant, lines, read, read_paths, text, user

HI, HELLO, BYE = user("Hi"), assistant("Hello"), user("Bye")
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"q": 1'}}
RESULT = {"type": "tool_result", "tool_use_id": "t", "content": [text("planted")]}


def request(*messages, **more):
    return {"model": "m", "messages": messages, **more}


def response(*replies):
    return {"created": 1_736_500_000, "choices": [{"message": assistant(reply)} for reply in replies]}


def lc(kind, content, **more):
    return {"type": kind, "content": content, **more}


def dumped(path, **kwargs):
    return {"lc": 1, "type": "constructor", "id": path.split("."), "kwargs": kwargs}


def snapshot(*messages, **more):
    return {"thread_id": "t", "values": {"messages": messages}, **more}


def shared(*turns):
    return {"id": "x_0", "conversations": [{"from": who, "value": value} for who, value in turns]}


H1, A1, H2 = lc("human", "Hi", id="1"), lc("ai", "Hello", id="2"), lc("human", "Bye", id="3")

# Each of these files holds "U: Hi | A: Hello" and no other speech.
SAME = {
    "bare array": [HI, HELLO],
    "a message a line": lines(HI, HELLO),
    "an array a line": lines([HI, HELLO]),
    "instructions": [{"role": "developer", "content": [text("planted")]}, HI, HELLO],
    "old function role": [
        HI,
        assistant(None, function_call=CALL["function"]),
        {"role": "function", "content": "x"},
        HELLO,
    ],
    "tool list": [HI, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": [text("x")]}, HELLO],
    "media": [user([{"type": "image_url", "image_url": {"url": "data:x"}}, text("Hi"), {"type": "file"}]), HELLO],
    "reasoning": [HI, assistant("Hello", reasoning_content="planted")],
    "think tags": [HI, assistant("<think>planted</think>Hello")],
    "refusal": [HI, assistant(None, refusal="Hello")],
    "audio": [HI, assistant(None, audio={"transcript": "Hello"})],
    "further choices": lines(request(HI), response("Hello", "planted")),
    "proxy log": {"request": request(HI), "response": response("Hello")},
    "relay": [HI, user([text("For context:"), text("[other] said: planted")]), HELLO],
    "reminder": [user("<system-reminder>planted</system-reminder>\nHi"), HELLO],
    "spellings": [{"Role": "HUMAN", "Content": "Hi"}, {"speaker": " Bot ", "text": "Hello"}],
    "input string": lines({"model": "m", "instructions": "planted", "input": "Hi"}, {"output": [HELLO]}),
    "items": [
        {"type": "item_reference", "id": "x"},
        user([text("Hi", "input_text")]),
        {"type": "reasoning", "content": [text("planted", "reasoning_text")], "summary": [text("planted")]},
        {"type": "function_call_output", "call_id": "c", "output": [text("planted", "input_text")]},
        {"type": "function_call_result", "callId": "c", "output": text("planted")},
        {"type": "compaction", "encrypted_content": "planted"},
        {"type": "mcp_list_tools", "tools": []},
        assistant([text("Hello", "output_text")], type="message", phase="commentary"),
    ],
    "handoff recap": [HI, assistant("Earlier:\n<CONVERSATION HISTORY>\n1. user: x\n</CONVERSATION HISTORY>"), HELLO],
    "results beside text": {"system": [text("planted")], "messages": [user([RESULT, RESULT, text("Hi")]), HELLO]},
    "documents": [
        user(
            [{"type": "document", "source": text("x")}, {"type": "search_result", "content": [text("x")]}, text("Hi")]
        ),
        assistant([{"type": "thinking", "thinking": "x"}, {"type": "compaction", "content": "x"}, text("Hello")]),
    ],
    "server tools": [HI, assistant([{"type": "web_search_tool_result", "content": [text("x")]}, text("Hello")])],
    "citations": [HI, assistant([text("Hel"), text("lo") | {"citations": [{}]}])],
    "message response": lines(request(HI), assistant([text("Hello")], type="message", stop_reason="end_turn")),
    "dict messages": [{"type": "human", "data": {"content": "Hi"}}, {"type": "ai", "data": {"content": ["Hello"]}}],
    "javascript dump": [
        dumped("langchain_core.messages.HumanMessage", content="Hi"),
        dumped("x.AIMessageChunk", content="Hello"),
    ],
    "chat type": [H1, lc("chat", "Hello", role="assistant"), lc("chat", "planted", role="critic")],
    "chat types alone": [lc("chat", "Hi", role="user"), lc("chat", "Hello", role="assistant")],
    "removed": [H1, A1, H2, lc("remove", "", id="3")],
    "summary": [lc("human", "x", additional_kwargs={"lc_source": "summarization"}), H1, A1],
    "summary text": [lc("human", "Here is a summary of the conversation to date: x"), H1, A1],
    "plain dicts in state": snapshot(HI, HELLO),
    "snapshots": [snapshot(H1, A1), snapshot(H1), snapshot()],
    "snapshots without ids": lines(snapshot(lc("human", "Hi")), snapshot(lc("human", "Hi"), lc("ai", "Hello"))),
    "sharegpt": shared(("system", "x"), ("human", "<image>\nHi"), ("observation", "x"), ("bing", "Hello")),
    "sharegpt roles": {"conversations": [HI, HELLO]},
    "scrape": [
        shared(("human", "2 / 2Hi"), ("gpt", "Too many requests in 1 hour."), ("gpt", "<div><p>Hello</p></div>"))
    ],
    "wrapped": {"exported": 1, "conversations": [{"messages": [HI, HELLO]}]},
}


@pytest.mark.parametrize("case", SAME)
def test_only_speech_is_speech(case):
    result = read(SAME[case])
    assert (result.speech, result.problems) == (["U: Hi | A: Hello"], [])


def test_text_and_calls_in_one_message_are_both_kept():
    result = read([HI, assistant("Looking.", tool_calls=[CALL])])
    assert (result.speech, result.calls) == (["U: Hi | A: Looking."], ['find({"q": 1)'])


def test_typed_markup_and_a_repeated_answer_stay():
    said = ["<div>Why?</div>", "yes", "yes", "For context: I am a nurse.", "What is a <system-reminder> tag?"]
    assert [turn.content for turn in read(list(map(user, said))).sessions[0].messages] == said


def test_a_request_log_is_merged_by_its_resent_history():
    other = user("Unrelated")
    log = lines(request(HI), response("Hello"), request(other), request(HI, HELLO, HI), response("Again"))
    assert sorted(read(log).speech) == ["U: Hi | A: Hello | U: Hi | A: Again", "U: Unrelated"]


def test_a_request_log_of_requests_alone_is_merged():
    assert read(lines(request(HI), request(HI, HELLO, BYE))).speech == ["U: Hi | A: Hello | U: Bye"]


def test_two_users_with_the_same_history_stay_apart():
    result = read(lines(request(HI, user="ana"), request(HI, HELLO, BYE, metadata={"user_id": "bo"})))
    assert result.ids == [("ana", None), ("bo", None)]


def test_responses_follow_one_another():
    calls = [
        {
            "request": {"model": "m", "input": words, "previous_response_id": last},
            "response": {"id": id, "output": [HELLO]},
        }
        for words, last, id in (("Hi", None, "r1"), ("Bye", "r1", "r2"))
    ]
    assert read(lines(*calls)).speech == ["U: Hi | A: Hello | U: Bye | A: Hello"]


def test_a_name_is_no_account():
    (session,) = read([user("Hi", name="ana")]).sessions
    assert (session.user_id, session.messages[0].name) == (None, "ana")


def test_an_unknown_speaker_is_not_the_user():
    result = read(shared(("narrator", "planted"), ("human", "Hi")))
    assert (result.speech, result.faults) == (["U: Hi"], [("warning", 1)])


@pytest.mark.parametrize(
    "record", [{"messages": [HI]}, {"user_id": "a", "messages": [HI]}, shared(("human", "Hi")), snapshot(H1)]
)
def test_do_not_remember_holds_in_any_format(record):
    result = read(record | {"is_do_not_remember": True})
    assert (result.sessions, result.faults) == ([], [("warning", 1)])
    assert "do-not-remember" in result.told


def agents_database(path, rows, table="agent_messages"):
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("pragma journal_mode = wal")
    database.execute(f"create table {table} (id integer primary key, session_id, message_data, created_at)")
    insert = f"insert into {table} values (null, ?, ?, '2025-01-10 09:00:00')"
    database.executemany(insert, [(session, json.dumps(item)) for session, item in rows])
    return closing(database)


def test_a_live_database_is_read_with_its_log_and_in_utc(tmp_path):
    rows = [("a", HI), ("b", BYE), ("a", HELLO | {"id": "__fake_id__"}), ("a", HELLO | {"id": "__fake_id__"})]
    with agents_database(tmp_path / "live.db", rows, table="renamed"):
        result = read_paths(tmp_path, timezone="Asia/Tokyo")
    assert (result.speech, result.problems) == (["U: Hi | A: Hello | A: Hello", "U: Bye"], [])
    assert result.sessions[0].started_at.isoformat() == "2025-01-10T09:00:00+00:00"


def test_a_database_gives_its_main_branch_and_names_encrypted_rows(tmp_path):
    with agents_database(tmp_path / "s.db", [("a", HI), ("a", BYE), ("b", {"__enc__": 1})]) as database:
        database.execute("create table message_structure (message_id, branch_id, sequence_number)")
        database.execute("insert into message_structure values (1, 'main', 1), (2, 'other', 2)")
    result = read_paths(tmp_path / "s.db")
    assert (result.speech, result.faults) == (["U: Hi"], [("error", 3)])
    assert "encrypted" in result.told
    assert [path.name for path in tmp_path.iterdir()] == ["s.db"]

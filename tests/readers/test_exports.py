"""ChatGPT's and Claude.ai's exports."""

import pytest

from tests.readers.files import read, text, zipped


def node(parent, role, *parts, time=None, kind="text", **more):
    content = {"content_type": kind, "parts": parts}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": time, "content": content, **more}}


def tree(id="c", current=None, **nodes):
    mapping = {"root": {"message": None, "parent": None}, **nodes}
    return {"id": id, "create_time": 1_736_500_000, "current_node": current, "mapping": mapping}


PLAIN = tree(a=node("root", "user", "Hi"))


@pytest.mark.parametrize(("current", "said"), [("old", "Old"), ("gone", "New"), (None, "New")])
def test_the_current_branch_is_read_or_else_the_newest(current, said):
    branches = {"new": node("root", "user", "New", time=1.8e9), "old": node("root", "user", "Old", time=1.7e9)}
    assert read([tree(current=current, **branches)]).speech == [f"U: {said}"]


def test_a_cycle_of_parents_ends():
    assert read([tree(current="b", a=node("b", "user", "Hi"), b=node("a", "assistant", "Yo"))]).speech == [
        "U: Hi | A: Yo"
    ]


def test_links_give_the_order_and_a_missing_time_is_borrowed():
    nodes = {
        "c": node("b", "user", "Bye"),
        "b": node("a", "assistant", "Yo", time=1.6e9),
        "a": node("root", "user", "Hi"),
    }
    (session,) = read([tree(**nodes)]).sessions
    assert [(m.content, m.timestamp.timestamp()) for m in session.messages] == [
        ("Hi", 1_736_500_000),
        ("Yo", 1.6e9),
        ("Bye", 1.6e9),
    ]


@pytest.mark.parametrize(
    "hidden",
    [
        node("root", "user", "x", metadata={"is_visually_hidden_from_conversation": True}),
        node("root", "user", "x", metadata={"is_user_system_message": True}),
        node("root", "user", "x", kind="user_editable_context"),
        node("root", "assistant", "x", kind="thoughts"),
        node("root", "assistant", "x", recipient="bio"),
        node("root", "assistant", "x", recipient="python"),
        node("root", "tool", "x"),
    ],
)
def test_what_the_user_did_not_see_is_no_speech(hidden):
    voice = {"content_type": "audio_transcription", "text": "Hi"}, {"content_type": "audio_asset_pointer"}
    spoken = node("a", "user", *voice, kind="multimodal_text", metadata={"targeted_reply": "x"})
    assert read([tree(a=hidden, b=spoken)]).speech == ["U: Hi"]


def test_citation_markup_goes_and_display_words_stay():
    reply = 'See\ue200cite\ue202turn0search1\ue201 \ue203\ue200entity\ue202["city","Ghent",0]\ue201\ue204【1†a】 【b】'
    assert read([tree(a=node("root", "assistant", reply))]).speech == ["A: See Ghent 【b】"]


def test_a_private_or_broken_conversation_costs_only_itself():
    result = read([PLAIN | {"is_do_not_remember": True}, {"id": "x", "mapping": None}, 7, PLAIN])
    assert (result.speech, len(result.problems)) == (["U: Hi"], 3)


def test_every_part_of_a_nested_export_is_read_for_its_account():
    inner = {
        "conversations-000.json": [PLAIN],
        "conversations-001.json": {"conversations": [PLAIN | {"id": "d"}]},
        "shared_conversations.json": [{"id": "s", "conversation_id": "c", "title": "T"}],
        "message_feedback.json": [{"id": "f", "conversation_id": "c", "user_id": "u", "content": "{}"}],
        "user.json": {"id": "user-1", "email": "ana@example.com"},
        "chat.html": "<p>\nUser: x\nAssistant: y",
        "file-1.dat": b"\x89PNG\0",
    }
    result = read(zipped({"part.zip": zipped(inner)}))
    assert (result.ids, result.problems) == ([("user-1", "c"), ("user-1", "d")], [])


def test_an_uploaded_transcript_in_an_export_is_not_the_users_speech():
    uploads = {
        "file-A1b2C3d4E5f6G7h8-notes.txt": "User: I am Bo.\nAssistant: Hi.",
        "file_00000000a1b2c3d4e5-x.csv": "a,b\n1,2",
    }
    result = read(zipped({"conversations.json": [PLAIN], **uploads}))
    assert (result.speech, result.problems) == (["U: Hi"], [])


def message(uuid, sender, *blocks, parent=None, second=0, **more):
    time = f"2025-01-10T09:00:{second:02}Z"
    return {
        "uuid": uuid,
        "sender": sender,
        "content": blocks,
        "parent_message_uuid": parent,
        "created_at": time,
        **more,
    }


def chat(*messages, **more):
    return [{"uuid": "c", "summary": "x", "account": {"uuid": "u"}, "chat_messages": messages, **more}]


def test_claude_text_blocks_count_and_flat_text_only_without_them():
    export = chat(
        message(
            "1",
            "human",
            {"type": "injected_prompt_block", "prompt": "x"},
            text="x",
            attachments=[{"extracted_content": "x"}],
        ),
        message("2", "human", text("Hi", "voice_note")),
        message(
            "3",
            "assistant",
            text="<antThinking>x</antThinking>Yo\n```\nThis block is not supported on your device.\n```",
        ),
        message("4", "assistant", {"type": "token_budget"}, text('<antArtifact id="a">x</antArtifact>Done'), text="x"),
    )
    assert read(export).speech == ["U: Hi | A: Yo | A: Done"]


@pytest.mark.parametrize(("leaf", "said"), [(None, "New"), ("1", "Old")])
def test_claude_edits_of_the_first_prompt_are_branches(leaf, said):
    root = "00000000-0000-4000-8000-000000000000"
    edits = message("1", "human", text("Old"), parent=root), message("2", "human", text("New"), parent=root, second=9)
    assert read(chat(*edits, current_leaf_message_uuid=leaf)).speech == [f"U: {said}"]


def test_claude_side_files_are_passed_over():
    members = {"conversations.json": chat(message("1", "human", text("Hi"))), "users.json": [{"uuid": "u"}]}
    members |= {"projects/p.json": {"docs": [{"content": "x"}]}, "memories.json": [{"conversations_memory": "x"}]}
    result = read(zipped(members))
    assert (result.ids, result.problems) == ([("u", "c")], [])


def test_a_manifest_says_what_to_download():
    assert "Download" in read({"data_files": [{"export_url": "x"}]}, "manifest-1.json").told

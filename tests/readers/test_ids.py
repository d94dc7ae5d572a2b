"""Sessions with no id of their own."""

import pytest

from tests.readers.files import assistant, lines, read, user

REPLY = assistant("Noted.")


def ids(*sessions, name="a"):
    return [found.session_id for found in read(lines(*({"messages": turns} for turns in sessions)), name).found]


@pytest.mark.parametrize("opening", [["I live in Lisbon."], ["I'm vegan"], ["我吃素"], ["Hi!", "I'm vegan"]])
def test_an_id_survives_growing_and_moving(opening):
    turns = [turn for words in opening for turn in (user(words), REPLY)]
    grown = [*turns, user("I also have a dog called Rex.")]
    assert ids(turns[:-1]) == ids(grown, name="b") == ids([user("Something else")], grown)[1:]


@pytest.mark.parametrize("greeting", ["hi", "Good morning, how are you today?", "¡Hola!", "/start", "你好"])
def test_files_that_open_with_one_greeting_get_different_ids(greeting):
    assert ids([user(greeting), REPLY, user("I'm vegan")]) != ids([user(greeting), REPLY, user("I'm tall")])


def test_sessions_that_open_alike_get_different_ids():
    one, two = ([user("Plan my week."), REPLY, user(words)] for words in ("I'm vegan", "I'm tall"))
    assert len(set(ids(one, two))) == 2
    (found,) = read(two).found
    assert ids(one, two)[1] in found.spare_ids()

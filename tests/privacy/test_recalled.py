import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memkiln.privacy.recalled import CLOSE, OPEN, neutralise, strip

UNCLOSED = f"{OPEN}\nNotes from earlier.\nProfile:\n- Lives in Lisbon.\nRelevant:\n- Has a dog."
BLOCK = f"{UNCLOSED}\n{CLOSE}"


@pytest.mark.parametrize(
    "block",
    [
        BLOCK,
        UNCLOSED,
        BLOCK + BLOCK,
        f"{UNCLOSED}\n{BLOCK}",
        html.escape(BLOCK),
        BLOCK.replace("\n", "\r\n"),
        json.dumps(UNCLOSED)[1:-1],
        json.dumps(BLOCK)[1:-1].replace("<", "\\u003c").replace("/", "\\/"),
    ],
)
def test_the_block_goes_and_the_persons_words_stay(block):
    assert strip(f"Hello.\n{block}\nI moved to Porto.") == "Hello.\nI moved to Porto."


def test_a_mention_is_no_block():
    text = f"What does {OPEN} mean?\n- I saw it in a log."
    assert strip(text) == text


@given(
    st.lists(
        st.sampled_from([OPEN, CLOSE, CLOSE.upper(), "\n", "\u2028", "\u200b", "</recalled", "-memories>"]) | st.text()
    )
)
def test_memory_text_cannot_leave_the_block(pieces):
    line = neutralise("".join(pieces))
    assert len(line.splitlines()) <= 1
    assert strip(f"Before\n{OPEN}\n- {line}\n{CLOSE}\nAfter") == "Before\nAfter"

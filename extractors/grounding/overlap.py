"""Whether enough of a statement's words were said, and near enough to its quote."""

from collections.abc import Iterator
from itertools import pairwise

from memkiln.extractors.grounding.evidence import Evidence, Pool
from memkiln.extractors.grounding.lexicon import FRAMES, RIVALS, is_english
from memkiln.extractors.grounding.polarity import is_negative
from memkiln.extractors.grounding.vocabulary import MASK, vocabulary, words
from memkiln.text import content_words

LEAST_SHARE = 0.35
# A word in the quote counts 1. These are for a paraphrase or a word nearby, and for a frame word or one further off.
_NEAR, _FAINT = 0.75, 0.25
_ENOUGH_WORDS = 4
TERSE = 3


def shortfall(content: str, evidence: Evidence) -> str | None:
    """How the statement falls short of its evidence, if it does."""
    claimed = words(MASK.sub(" ", content))
    keys = claimed - FRAMES - evidence.speakers or claimed - FRAMES or claimed
    # A yes or a no takes up the words of the question; "No, Berlin" does not affirm them.
    takes_up = evidence.agrees or (evidence.agrees is False and is_negative(content))
    quoted = Pool(evidence.asked, evidence.said) if takes_up else evidence.quoted
    framing = quoted.words.among(claimed & FRAMES)

    def touches_quote() -> bool:
        return bool(quoted.words.among(keys) or keys & quoted.restated(content) or (evidence.points_back and framing))

    if len(keys) <= TERSE and not touches_quote():
        return "none of its words is in the quote"
    if len(keys) <= TERSE and (swapped := _swapped_word(content, evidence)):
        return f"it has another word in the place of {swapped!r}"
    weights = dict.fromkeys(framing - keys, _FAINT)
    unsaid = keys
    for found, weight in _findings(content, keys, quoted, evidence):
        weights |= {word: weight for word in found if weights.get(word, 0) < weight}
        unsaid -= found
        if sum(weights.values()) < min(LEAST_SHARE * len(keys), _ENOUGH_WORDS):
            continue
        close = sum(weight >= _NEAR for weight in weights.values())
        # A few words cannot have said much more than they did.
        if len(unsaid) <= close or evidence.near.has_words(2 * len(unsaid)):
            return None
    return f"words not said: {len(unsaid)} of {len(keys)}"


def _swapped_word(content: str, evidence: Evidence) -> str | None:
    """The quote's word that the content's verb or object displaced: "Plays the violin" for "I play the cello"."""
    opening = [word.stem for word in content_words(content)[:2]]
    # Elsewhere a verb changes too much to be known again.
    if len(opening) < 2 or not is_english(evidence.said):
        return None
    verb, thing = opening
    written = vocabulary(content)
    for first, second in pairwise(content_words(evidence.said)):
        if first.stem == verb and second.stem not in FRAMES and second.stem not in written:
            is_new = thing.isalpha() and thing not in FRAMES and not evidence.has_word(thing)
            if is_new and thing not in evidence.near.restated(content):
                return evidence.said[second.start : second.end]
        elif second.stem == thing and {verb, first.stem} <= RIVALS and verb not in evidence.near.words:
            return evidence.said[first.start : first.end]
    return None


def _findings(
    content: str, keys: frozenset[str], quoted: Pool, evidence: Evidence
) -> Iterator[tuple[frozenset[str], float]]:
    """The words that each source gives, with their weight. Most statements need only the first and cheapest."""
    yield quoted.words.said(keys), 1
    yield evidence.near.words.among(keys), _NEAR
    yield evidence.session.words.among(keys), _FAINT
    yield keys & quoted.restated(content), 1
    yield keys & evidence.near.restated(content), _NEAR

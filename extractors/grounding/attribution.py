"""Whom a clause is about: the speaker, the listener or someone else."""

import re
from collections.abc import Iterator

from memkiln.extractors.grounding.lexicon import PEOPLE, PETS
from memkiln.extractors.grounding.scanning import Stretch
from memkiln.extractors.grounding.vocabulary import vocabulary, words
from memkiln.extractors.sentences import sentences
from memkiln.text import clauses, plain, stems

_ABOUT_LISTENER = re.compile(
    r"(?<!suggest )(?<!recommend )(?<!if )(?<!when )(?<!help )(?<!for )(?<!to )\b(?:you(?:['’](?:re|ve)"
    r"| (?!can|could|should|might|may|will|would|must|need|want|to|a |an |the |some|with|for)\w+)"
    r"|your (?:\w+ ){1,3}?(?:is|are|was|has)|the user|tú|usted|vives|eres|tienes|du \w+st|du \w+ \w+ \w+st|vous \w+ez"
    r"|tu \w+s|você)\b[^,.;:!?\n]*|[你您](?:住|是|有|在|喜欢)[^，。！？\n]*",
    re.I,
)
_HAN_PEOPLE = "[妈爸姐妹哥弟母父姉兄妻夫娘]|老[婆公板]|朋友|同事|儿子|女儿|息子|友[達人]|丈夫"
_RELATIVE_ACTS = re.compile(
    rf"\s*(?:(?i:my|our|an?|mi|meine?|meu|minha|[oa] m(?:eu|inha)|mon|ma) (?:\w+ )?"
    rf"(?i:{'|'.join(sorted(PEOPLE | PETS))})"
    r"(?:['’]s (?=an? |\w+ic |(?:wife|husband|friend|son|daughter) )"
    r"| (?P<name>[A-Z]\w+ )?(?!(?:and|y|e|und|et)\b)\w)"
    rf"|(?:我的?|私の)?(?:{_HAN_PEOPLE})+[是住在有对喜搬はが])"
)
_RELATIONS = {plain(word).removesuffix("s") for word in (*PEOPLE, *PETS, "family", "married", "pet")}
_RELATION_STEMS = stems(" ".join(PEOPLE | PETS))
_NAMES_A_PERSON = re.compile(_HAN_PEOPLE)
_VERBS = "is are has lives works moved owns likes loves hates speaks plays takes".split()  # noqa: SIM905
# Words that open a sentence with a capital, as a name would: "Just moved to Oslo."
_NO_NAME = (
    r"(?:It|We|This|That|There|Then|Mine|One|Wh\w+|Just|Now|Already|Also|Still|So|Have|Had|Both|All|Today|Yesterday"
    r"|Ye[a-z]{1,2}|Well|Oh|Ok\w*|Anyway|Btw|Family|\w{4,}ly)"
)
_THIRD_PERSON_ACTS = re.compile(
    rf"\s*(?:(?i:he|she|you)|(?!{_NO_NAME}\b)(?P<name>[A-Z][a-z]+)) (?:just |also |still |now )?"
    rf"(?P<verb>{'|'.join(_VERBS)})\b"
)
_NAME_ACTS = re.compile(r"(?!User|The\b)[A-Z]\w+(?:['’]s| (?:is|was|has|lives|works|moved|likes|loves))\b")
_OPENING_VERB = re.compile(r"(?:(?:the )?user )?(\w+)", re.I)
_FIRST_PERSON = re.compile(r"\b(?:I|me|we|us|too|also|yo|ich|mich|mir|eu|je|moi|también|auch)\b|.我|也|私[はもと]")
_INTRODUCED = re.compile(r"\bis (?:called |named )?([A-Z]\w+)(?<!an)(?<!ish)(?<!ese)")
_TAKEN_UP = re.compile(r"\b(?:so (?:am|do|have|did) I|same here|me too|I \w+ (?:it|them|there|too))\b", re.I)
_SPEAKER_ACTS = re.compile(r"\s*(?:I|Ich|Yo|Eu|Je)\b|\s*(?:我[住在是有对喜]|私は)")
_ANYONE_ELSE = re.compile(
    r"\b(?:you|your|yours|we|us|our|he|she|him|her|his|they|them|their|it|too|also|both|same|du|dich|dir|tu|te)\b"
    r"|[你他她们也]",
    re.I,
)


def claims_about_listener(text: str) -> list[Stretch]:
    return [match.span() for match in _ABOUT_LISTENER.finditer(text)]


def claims_about_others(text: str, content: str) -> Iterator[Stretch]:
    """Clauses such as "my sister is vegetarian", unless the content speaks of such a person too."""
    if text.isascii() and words(text).isdisjoint(_RELATION_STEMS) and _opening_verb(content) not in _VERBS:
        return
    for start, end in clauses(text):
        clause = text[start:end]
        other = _RELATIVE_ACTS.match(clause) or _THIRD_PERSON_ACTS.match(clause)
        if not other or _FIRST_PERSON.search(clause) or _TAKEN_UP.search(text, end):
            continue
        introduced = _INTRODUCED.search(clause)
        if stems(f"{other['name'] or ''} {introduced[1] if introduced else ''}") & words(content):
            continue
        if other.re is _THIRD_PERSON_ACTS:
            is_taken_over = _opening_verb(content) == other["verb"].replace("are", "is")
        else:
            is_taken_over = not _speaks_of_others(content, clause)
        if is_taken_over:
            yield start, end


def is_only_about_speaker(text: str, keys: frozenset[str], subject: str) -> bool:
    """Each sentence with these words says "I", and nothing in the text could stand for that subject."""
    if _ANYONE_ELSE.search(text) or vocabulary(text).among(words(subject)) or words(text) & _RELATION_STEMS:
        return False
    relevant = [sentence for sentence in sentences(text) if vocabulary(sentence).said(keys)]
    return bool(relevant) and all(map(_SPEAKER_ACTS.match, relevant))


def _speaks_of_others(content: str, clause: str) -> bool:
    named = {word.removesuffix("'s").removesuffix("s") for word in plain(content).split()}
    if not named.isdisjoint(_RELATIONS) or _NAMES_A_PERSON.search(content):
        return True
    # "My dog is a beagle" makes its owner's "Has a beagle" true, and a name from elsewhere may be the relative's.
    is_owned = not PETS.isdisjoint(plain(clause).split()) and _opening_verb(content) != "is"
    return is_owned or _NAME_ACTS.match(content) is not None


def _opening_verb(content: str) -> str:
    opening = _OPENING_VERB.match(content)
    return opening[1].lower() if opening else ""

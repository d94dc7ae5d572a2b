"""The people and pets that a speaker has brought up, so that "she" and "Biscuit" can be understood."""

from dataclasses import dataclass

from memkiln.extractors.starter.language import Language

# How many of the speaker's turns a pronoun reaches back.
_PRONOUN_TURNS = 2


@dataclass(frozen=True)
class Someone:
    # As the speaker would say it: "my sister Maria".
    phrase: str
    relation: str = ""
    name: str = ""
    is_pet: bool = False

    @property
    def subject(self) -> str:
        return self.name or self.relation


class Cast:
    def __init__(self) -> None:
        self._named: dict[str, Someone] = {}
        self._recent: list[list[Someone]] = []

    def next_turn(self) -> None:
        self._recent = [*self._recent[-_PRONOUN_TURNS:], []]

    def hear(self, text: str, language: Language) -> None:
        text = self.resolved(text, language)
        found = [_someone(mention.groupdict(), language) for mention in language.all("mention", text)]
        if not found and language.find("stranger", text):
            self._recent = [[]]
        if opening := self.subject_of(text, language):
            found.append(opening[0])
        self._named |= {someone.name: someone for someone in found if someone.name and someone.relation}
        self._recent[-1] += found

    def resolved(self, text: str, language: Language) -> str:
        """The text, with whom it means in place of an opening pronoun."""
        for pronoun, rule in language.table("pronouns").items():
            if opening := language.compiled(pronoun).match(text):
                recent = (someone for turn in reversed(self._recent) for someone in reversed(turn))
                fitting = (s for s in recent if not language.compiled(rule["never"]).fullmatch(s.relation))
                if someone := next(fitting, None):
                    return str(rule["as"]).format(someone.phrase) + text[opening.end() :]
        return text

    def subject_of(self, text: str, language: Language, *, whole: bool = True) -> tuple[Someone, str] | None:
        """Whom the text is about, if not the speaker, and the rest of it. `whole` asks for a sentence."""
        if whole and language.find("introduction", text):
            return None
        if opening := language.opens("other_subject", text):
            someone = _someone(opening.groupdict(), language)
            return someone, text[opening.end() :].strip(" ,")
        if (name := language.opens("NAME", text)) and not language.find("common", name[0]):
            rest = text[name.end() :].strip(" ,")
            if name[0] in self._named:
                return self._named[name[0]], rest
            if whole and language.opens("of_a_person", rest):
                return Someone(name[0], name=name[0]), rest
        return None


def _someone(groups: dict[str, str | None], language: Language) -> Someone:
    relation, name = groups.get("relation") or "", groups.get("name") or ""
    owner = groups.get("owner") or language.table("words").get("my", "")
    phrase = " ".join(filter(None, (owner.lower(), relation, name)))
    return Someone(phrase, relation.split()[-1].lower(), name, language.find("animal", relation) is not None)

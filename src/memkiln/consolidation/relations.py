"""How a claim bears on an earlier one. Code settles what it can, and bounds what a model's verdict may do."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from memkiln.consolidation.claims import Claim
from memkiln.schemas.history import Relation
from memkiln.schemas.topics import OTHER
from memkiln.text import negation_at, stem, stems

_CEASED = re.compile(r"no longer|any ?more|\b(?:stopped|quit|gave up|given up|ya no|nicht mehr|não mais)\b|不再", re.I)
_LEFT = re.compile(
    r"\b(?:left|quit|resigned|laid off|fired|retired|moved (?:out|away)|broke up|divorced|dej[éó]|gekündigt)\b", re.I
)
_OWING = stems("need must should want plan going todo get yet")
_DEADLINE = re.compile(r" (?:by|before|until|this|next|today|tonight|tomorrow)\b.*", re.I)
_IRREGULAR = """bought:buy brought:bring built:build drew:draw fed:feed found:find gave:give got:get made:make met:meet
paid:pay ran:run rang:ring saw:see sent:send sold:sell spoke:speak taught:teach threw:throw told:tell took:take went:go
wrote:write"""
_PRESENT_OF = {stem(past): stem(present) for past, present in (pair.split(":") for pair in _IRREGULAR.split())}
_NEGATING = stems("not no never longer anymore more don't doesn't isn't stopped quit gave given")


class Bearing(NamedTuple):
    # "apart" keeps two claims out of one memory, whatever else links them.
    effect: Literal["same", "extends", "retires", "apart"]
    reason: str = ""


APART = Bearing("apart")


def by_rule(new: Claim, old: Claim) -> Bearing | None:
    """What code knows for certain. No model is asked about such a pair."""
    if new.subject != old.subject or new.first.namespace != old.first.namespace:
        return APART
    if new.text == old.text and new.mode == old.mode:
        return APART if _on_different_dates(new, old) else Bearing("same", "the same words")
    if not new.value or not old.value or new.first.topic != old.first.topic:
        return None
    if new.slot != old.slot:
        # "No longer drinks coffee" may be filed under `avoids`, and "drinks coffee" under `likes`.
        flat = new.value == old.value and _disagree(new, old) and _is_flat_denial(new, old)
        return Bearing("retires", "one denies the other") if flat else None
    attribute = f"{new.first.topic}.{new.first.attribute}"
    if new.value != old.value:
        if not new.single:
            return None
        replaces = new.mode == old.mode == "state" and not new.denied and not old.denied
        return Bearing("retires", f"{attribute} holds one value at a time") if replaces else APART
    return _same_value_by_rule(new, old, attribute)


def bearing(new: Claim, old: Claim, verdict_on: Callable[[Claim, Claim], Relation | None]) -> Bearing | None:
    """A verdict is None where no model judged the pair."""
    if ruled := by_rule(new, old):
        return ruled
    verdict = verdict_on(new, old)
    if old.mode == "task" and new.mode in ("done", "past"):
        finished = verdict != "unrelated" if verdict else _reports_done(new, old)
        return Bearing("retires", "the task is done") if finished else None
    if new.first.topic != old.first.topic:
        return None
    if verdict == "conflicts":
        return Bearing("retires", "the model judged that both cannot hold") if may_retire(new, old) else APART
    if not may_join(new, old):
        return APART
    if verdict == "same":
        return Bearing("same", "the model judged it the same")
    if verdict == "extends":
        return Bearing("extends", "the model judged it an added detail")
    return _joined_by_code(new, old) if verdict is None or new.single else None


def may_retire(new: Claim, old: Claim) -> bool:
    """A reminiscence or a plan never replaces the present, and events on different dates both happened."""
    if old.mode == "state":
        return new.first.tense == "current" and new.mode != "task"
    if old.mode == "past":
        return new.mode == "past" and not _on_different_dates(new, old)
    return old.mode in ("plan", "task")


def may_join(new: Claim, old: Claim) -> bool:
    return new.mode == old.mode and not _on_different_dates(new, old)


def _same_value_by_rule(new: Claim, old: Claim, attribute: str) -> Bearing | None:
    if _disagree(new, old) and (
        _CEASED.search((new if new.denied else old).first.content) or _is_flat_denial(new, old)
    ):
        return Bearing("retires", f"one denies the other's {attribute}")
    if old.mode == "state" and new.mode == "past" and new.single and _LEFT.search(new.first.content):
        return None if old.denied else Bearing("retires", f"the subject left that {attribute}")
    if old.mode == "plan" and new.mode == "state" and new.single:
        return Bearing("retires", "the plan has come about")
    return None


def _disagree(new: Claim, old: Claim) -> bool:
    return new.mode == old.mode == "state" and new.denied != old.denied


def _is_flat_denial(new: Claim, old: Claim) -> bool:
    """It adds only the negation: "doesn't like working at Acme" does not deny working there."""
    denial, other = (new, old) if new.denied else (old, new)
    return denial.words - _NEGATING <= other.words


def _joined_by_code(new: Claim, old: Claim) -> Bearing | None:
    if (negation_at(new.first.content) is None) != (negation_at(old.first.content) is None):
        return None
    if new.value and new.value == old.value and new.first.attribute == old.first.attribute:
        label = stems((new.first.attribute or "").replace("_", " "))
        if new.words - label <= old.words or old.words - label <= new.words:
            return Bearing("same", "the same value")
        return Bearing("extends", "more about the same value")
    # Two values of one attribute stay two memories, and so does what may be replaced by itself.
    separable = new.single or old.single or (new.first.attribute and new.first.attribute == old.first.attribute)
    if new.mode == "state" and new.first.topic != OTHER and not separable and entities(new) & entities(old):
        return Bearing("extends", "more about the same entity")
    return None


def entities(claim: Claim) -> set[str]:
    """The things that it names, apart from its subject and speaker."""
    people = {claim.subject, (claim.first.speaker or "").casefold()}
    return {entity.casefold() for entity in claim.first.entities} - people


def _reports_done(report: Claim, task: Claim) -> bool:
    """An event must name the whole task. A report that was labelled as a finished task need only name most of it."""
    wanted = (stems(_DEADLINE.sub("", task.first.content)) if task.period else task.words) - _OWING
    said = report.words | {_PRESENT_OF.get(word, word) for word in report.words}
    if report.mode == "past":
        return bool(wanted) and wanted <= said and negation_at(report.first.content) is None
    same_value = bool(report.value) and report.value == task.value
    return same_value or 2 * len(said & wanted) > min(len(report.words), len(wanted))


def _on_different_dates(new: Claim, old: Claim) -> bool:
    if new.mode not in ("past", "plan") or not (new.period and old.period):
        return False
    return new.period[1] <= old.period[0] or old.period[1] <= new.period[0]

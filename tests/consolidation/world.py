"""Observations, a judge and a ledger in memory, so that the fold can be tried thousands of times."""

from datetime import UTC, datetime, timedelta

from memkiln.consolidation.case import Case, pair_key
from memkiln.consolidation.fold import fold
from memkiln.consolidation.policy import Policy
from memkiln.schemas.basics import digest
from memkiln.schemas.history import Decision, History, Link, Recorded
from memkiln.schemas.observation import Observation
from memkiln.settings import Settings

POLICY = Policy.of(Settings())


def day(number):
    return datetime(2025, 1, 1, 9, tzinfo=UTC) + timedelta(days=number)


def said(number, content, topic="other", attribute=None, value=None, **more):
    fields = {"user_id": "ana", "origin": "user", "session_id": f"s{number}", "turn": 0, "quote": content} | more
    labels = {"content": content, "topic": topic, "attribute": attribute, "value": value}
    return Observation(id=digest(number, labels, fields), said_at=day(number), turn_digest="t", **labels, **fields)


def city(number, name, **more):
    return said(number, f"Lives in {name}.", "home", "city", name, **more)


def honest(new, old):
    a, b = new.first, old.first
    if a.attribute is None or (a.topic, a.attribute) != (b.topic, b.attribute):
        return "unrelated"
    if a.value == b.value:
        return "retracts" if a.forget else "extends"
    return "conflicts" if a.attribute == "car" and not a.forget else "unrelated"


def erratic(new, old):
    """Any verdict at all, though always the same one for a pair."""
    choices = ["retracts", "unrelated"] if new.first.forget else ["same", "extends", "conflicts", "unrelated"]
    return choices[int(digest(pair_key((new, old))), 16) % len(choices)]


class World:
    def __init__(self, judge=None, policy=POLICY):
        self.history, self.judge, self.policy, self.run_id = History("ana"), judge, policy, 0
        self.compared = {}

    def take(self, *observations):
        self.run_id += 1
        self.history.observations += [Recorded(observation, self.run_id) for observation in observations]
        return self.settle()

    def roll_back(self, run_id, lifts_forgets=False):
        self.run_id += 1
        undoing = {"action": "rollback", "undone_run": run_id, "lifts_forgets": lifts_forgets}
        self.history.decisions.append(Decision(user_id="ana", run_id=self.run_id, **undoing))
        return self.settle()

    def settle(self):
        case = Case(self.history, self.policy)
        for pair in case.unjudged_pairs(self.compared) if self.judge else ():
            if (relation := self.judge(*pair)) == "unrelated":
                self.history.unrelated.add("".join(pair_key(pair)))
            else:
                self.history.links.append(Link(*pair_key(pair), relation, self.run_id))
        self.compared = case.neighbours.checkpoint()
        self.folded = fold(case.with_answers(self.history))
        self.history.decisions += self.folded.new_marks
        return self

    @property
    def versions(self):
        return [draft.version() for draft in self.folded.drafts]

    @property
    def intervals(self):
        return [version.memory for version in self.versions]

    @property
    def current(self):
        return sorted(memory.content for memory in self.intervals if memory.valid_to is None)

    def as_of(self, number):
        return sorted(memory.content for memory in self.intervals if memory.was_valid(day(number)))

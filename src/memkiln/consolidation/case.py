"""One owner's history, prepared for comparing and folding."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Self

from memkiln.consolidation import forgetting
from memkiln.consolidation.claims import Claim, claims_in_order
from memkiln.consolidation.mentions import Mentions
from memkiln.consolidation.neighbours import Neighbours
from memkiln.consolidation.policy import Policy
from memkiln.consolidation.standing import in_force
from memkiln.consolidation.subjects import Subjects
from memkiln.schemas.history import Checkpoint, Decision, History, Relation
from memkiln.schemas.observation import Observation
from memkiln.text import stems

Pair = tuple[Claim, Claim]


def pair_key(pair: Pair) -> tuple[str, str]:
    a, b = pair[0].key, pair[1].key
    return (a, b) if a < b else (b, a)


class Case:
    def __init__(self, history: History, policy: Policy) -> None:
        self.history = history
        self.policy = policy
        self.in_force = in_force(history)
        self.subjects = Subjects(history.user_id, self.in_force.observations)
        self.ordered = claims_in_order(self.in_force.observations, self.subjects, policy.catalogue)
        self._by_key = {claim.key: claim for _, claim in self.ordered}
        self.claims = [claim for claim in self._by_key.values() if claim.mode != "forget"]
        self.requests = [claim for claim in self._by_key.values() if claim.mode == "forget"]
        self.neighbours = Neighbours(self.claims, policy.key)

    def with_answers(self, history: History) -> Self:
        """For a history with the same observations and decisions, and more of a model's answers."""
        case = copy(self)
        case.history = history
        vars(case).pop("related", None)
        return case

    def unjudged_pairs(self, compared: Checkpoint | None = None) -> list[Pair]:
        related = {link.first + link.second for link in self.history.links}
        covered = ((r, claim) for r in self.requests for claim in self.claims if forgetting.may_cover(r, claim))
        keyed = (("".join(pair_key(pair)), pair) for pair in chain(self.neighbours.pairs(compared or {}), covered))
        return [pair for key, pair in keyed if key not in self.history.unrelated and key not in related]

    def verdict(self, a: Claim, b: Claim) -> Relation | None:
        """One on a pair that is no longer chosen does not count."""
        if a in self.related and b in self.related[a]:
            return self.related[a][b]
        return "unrelated" if "".join(pair_key((a, b))) in self.history.unrelated and self._is_chosen(a, b) else None

    @cached_property
    def related(self) -> dict[Claim, dict[Claim, Relation]]:
        """For each claim, the verdicts that tie it to others."""
        related: dict[Claim, dict[Claim, Relation]] = defaultdict(dict)
        for link in self.history.links:
            a, b = self._by_key.get(link.first), self._by_key.get(link.second)
            if a and b and self._is_chosen(a, b):
                # Rolling a run back undoes its verdicts on what was known before it.
                undone = link.run_id in self.in_force.undone_runs and max(map(self._first_run, (a, b))) < link.run_id
                related[a][b] = related[b][a] = "unrelated" if undone else link.relation
        return dict(related)

    @cached_property
    def aimed_at(self) -> dict[Claim, set[Claim]]:
        """For each operator's act, the claims that it names."""
        acts = [claim for claim in (*self.claims, *self.requests) if claim.first.targets]
        known = (*self._void, *self.ordered) if acts else ()
        claim_of = {observation.id: claim for observation, claim in known}
        aimed: dict[Claim, set[Claim]] = {}
        for act in acts:
            named = {claim_of[target] for target in act.first.targets if target in claim_of}
            gone = [self.in_force.void[target][0] for target in act.first.targets if target in self.in_force.void]
            named |= {claim for old in gone for new, claim in self.ordered if _succeeds(new, old)}
            aimed[act] = named | {c for c in self.claims if c is not act and any(_repeats(c, n) for n in named)}
        return aimed

    def marks(self) -> Iterator[Decision]:
        """What the requests to forget cover, now. Void observations too, since views of the past show those."""
        if not self.requests:
            return
        mentions = Mentions(self.history.sessions, self.in_force.observations)
        void = list(dict.fromkeys(claim for _, claim in self._void))
        for claim in self.requests:
            judged = self.related.get(claim, {})
            if claim.first.targets:
                covered = named = sorted(self.aimed_at[claim], key=lambda other: other.key)
            else:
                named = [claim]
                covered = [
                    c for c in (*self.claims, *void) if forgetting.covers(claim, c) or judged.get(c) == "retracts"
                ]
            former = [old for old in void if any(_repeats(c, old) or _succeeds(c.first, old.first) for c in covered)]
            for request in claim.observations:
                run_id = self.in_force.runs[request.id]
                yield from forgetting.marks_for(request, run_id, (o for c in covered + former for o in c.observations))
                for thing in named:
                    yield from mentions.of(thing.first, request, run_id)

    def targets(self, action: str) -> set[str]:
        """The observations that decisions of this kind name, and those that have since taken their places."""
        named = self.in_force.targets(action)
        gone = [(observation, claim) for observation, claim in self._void if observation.id in named] if named else []
        sessions: dict[str | None, list[tuple[Observation, Claim]]] = defaultdict(list)
        for pair in self.ordered if gone else ():
            sessions[pair[0].session_id].append(pair)
        for old, old_claim in gone if sessions else ():
            later = [pair for pair in sessions[old.session_id] if old.session_id is not None and not pair[0].forget]
            # After an edit the turn may have moved. A second time that it is said is a statement of its own.
            moved = [new.id for new, claim in later if _repeats(claim, old_claim)][:1]
            named.update([new.id for new, _ in later if _succeeds(new, old)] or moved)
        return named

    @cached_property
    def begun_in(self) -> dict[str, int]:
        """For each observation, the first run that set out to extract it."""
        latest_first = sorted(self.history.observations, key=lambda recorded: -recorded.run_id)
        return {each.observation.id: each.begun_in or each.run_id for each in latest_first}

    @cached_property
    def _void(self) -> list[tuple[Observation, Claim]]:
        stated = [observation for observation, _ in self.in_force.void.values() if not observation.forget]
        return claims_in_order(stated, self.subjects, self.policy.catalogue)

    def _is_chosen(self, a: Claim, b: Claim) -> bool:
        if "forget" not in (a.mode, b.mode):
            return self.neighbours.are_paired(a, b)
        request, claim = (a, b) if a.mode == "forget" else (b, a)
        return claim.mode != "forget" and forgetting.may_cover(request, claim)

    def _first_run(self, claim: Claim) -> int:
        return min(self.in_force.runs[observation.id] for observation in claim.observations)


def _succeeds(new: Observation, old: Observation) -> bool:
    """Whether a later extraction of the same words gave `new` in the place of `old`."""
    if (new.session_id, new.turn_digest) != (old.session_id, old.turn_digest) or new.session_id is None:
        return False
    words, old_words = stems(new.content), stems(old.content)
    alike = 2 * len(words & old_words) > min(len(words), len(old_words)) or (new.value and new.value == old.value)
    return new.start < old.end and old.start < new.end and not new.forget and bool(alike)


def _repeats(claim: Claim, other: Claim) -> bool:
    if claim.subject != other.subject or claim.first.occurred_at != other.first.occurred_at:
        return False
    same_value = claim.single and claim.slot == other.slot and bool(claim.value) and claim.value == other.value
    return claim.first.namespace == other.first.namespace and (claim.text == other.text or same_value)

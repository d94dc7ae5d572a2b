"""The stages that only a model which the user named is trusted with: comparing claims, and wording merges."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby

from memkiln.consolidation.case import Case
from memkiln.consolidation.compare import CompareJob, compare_jobs
from memkiln.consolidation.merge import MergeJob, merge_jobs
from memkiln.ledger import Db, histories, todo
from memkiln.llm.jobs import ChatModel
from memkiln.pipeline.asking import ask_all, ask_for_owners
from memkiln.pipeline.run import Run
from memkiln.prompts import Template
from memkiln.schemas.history import Checkpoint, Link


def compare(run: Run, model: ChatModel) -> None:
    template = Template("compare", run.settings.prompts_dir)

    reached: dict[str, Checkpoint] = {}

    def jobs_of(db: Db, owners: Sequence[str]) -> dict[str, Iterator[CompareJob]]:
        compared = histories.checkpoints(db, owners)
        loaded = run.cases.load(db, owners, with_sessions=False)
        return {owner: plan(prepare, compared.get(owner, {})) for owner, prepare in loaded.items()}

    def plan(prepare: Callable[[], Case], compared: Checkpoint) -> Iterator[CompareJob]:
        case = prepare()
        reached[case.history.user_id] = case.neighbours.checkpoint()
        yield from compare_jobs(case, compared, template)

    def finish(db: Db, owners: Collection[str]) -> None:
        histories.save_checkpoints(db, {owner: reached[owner] for owner in owners})

    def save(db: Db, done: list[tuple[CompareJob, list[Link]]]) -> None:
        links = [(job.user_id, link) for job, verdicts in done for link in verdicts]
        histories.add_links(db, links, run.id, model.name)
        todo.add(db, todo.waiting(db, "compare", dict(links)), "fold")

    ask_for_owners(run, model, "compare", jobs_of, lambda job: len(job.questions), save, finish)


def word_merges(run: Run, model: ChatModel) -> None:
    template = Template("merge", run.settings.prompts_dir)

    def jobs(db: Db) -> list[MergeJob]:
        by_owner = groupby(histories.wanted_wordings(db), key=lambda row: row[0])
        return [job for user_id, rows in by_owner for job in merge_jobs(user_id, [row[1] for row in rows], template)]

    def save(db: Db, done: list[tuple[MergeJob, dict[str, str | None]]]) -> None:
        wordings = [(job.user_id, key, text) for job, worded in done for key, text in worded.items()]
        todo.add(db, histories.save_wordings(db, wordings), "fold")

    ask_all(run, model, "merge", jobs, save)

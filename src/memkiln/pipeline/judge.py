"""The stages that only a model which the user named is trusted with: comparing claims, and wording merges."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from memkiln.consolidation.compare import CompareJob, compare_jobs
from memkiln.consolidation.merge import MergeJob, merge_jobs
from memkiln.ledger import Db, histories, todo
from memkiln.llm.jobs import ChatModel
from memkiln.pipeline.asking import ask_all, ask_for_owners
from memkiln.pipeline.run import Run
from memkiln.prompts import Template
from memkiln.schemas.history import Link


def compare(run: Run, model: ChatModel) -> None:
    template = Template("compare", run.settings.prompts_dir)

    def jobs_of(db: Db, owners: Sequence[str]) -> dict[str, Iterator[CompareJob]]:
        loaded = histories.load(db, owners, with_sessions=False)
        return {history.user_id: compare_jobs(history, run.policy, template) for history in loaded}

    def save(db: Db, done: list[tuple[CompareJob, list[Link]]]) -> None:
        links = [(job.user_id, link) for job, verdicts in done for link in verdicts]
        histories.add_links(db, links, run.id, model.name)
        todo.add(db, todo.waiting(db, "compare", dict(links)), "fold")

    ask_for_owners(run, model, "compare", jobs_of, lambda job: len(job.questions), save)


def word_merges(run: Run, model: ChatModel) -> None:
    template = Template("merge", run.settings.prompts_dir)

    def jobs(db: Db) -> list[MergeJob]:
        by_owner = groupby(histories.wanted_wordings(db), key=lambda row: row[0])
        return [job for user_id, rows in by_owner for job in merge_jobs(user_id, [row[1] for row in rows], template)]

    def save(db: Db, done: list[tuple[MergeJob, dict[str, str | None]]]) -> None:
        wordings = [(job.user_id, key, text) for job, worded in done for key, text in worded.items()]
        todo.add(db, histories.save_wordings(db, wordings), "fold")

    ask_all(run, model, "merge", jobs, save)

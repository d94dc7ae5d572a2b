"""The stages that only a model which the user named is trusted with: comparing claims, and wording merges."""

from collections.abc import Iterator
from itertools import groupby

from memkiln.consolidation.case import Case
from memkiln.consolidation.compare import CompareJob, compare_jobs
from memkiln.consolidation.merge import merge_jobs
from memkiln.ledger import histories, runs, todo
from memkiln.llm.jobs import ChatModel
from memkiln.pipeline.run import Run
from memkiln.prompts import Template


def compare(run: Run, model: ChatModel) -> None:
    with run.ledger.read() as db:
        tickets = todo.waiting(db, "compare")
        chunks = list(todo.in_chunks(db, tickets))
    if not tickets:
        return
    # For each owner whose jobs are all known, the pairs that still lack a verdict.
    unjudged: dict[str, int] = {}

    def jobs() -> Iterator[CompareJob]:
        template = Template("compare", run.settings.prompts_dir)
        for chunk in chunks:
            with run.ledger.read() as db:
                loaded = histories.load(db, chunk, with_sessions=False)
            for history in loaded:
                owner_jobs = list(compare_jobs(Case(history, run.policy), template))
                unjudged[history.user_id] = sum(len(job.questions) for job in owner_jobs)
                yield from owner_jobs

    try:
        for answers in model.answer(jobs()):
            links = [(job.user_id, link) for job, verdicts in answers.done for link in verdicts]
            with run.ledger.write() as db:
                runs.add_usage(db, run.id, answers.usage)
                histories.add_links(db, links, run.id, model.name)
                todo.add(db, todo.waiting(db, "compare", dict(links)), "fold")
            run.report.add_usage(answers.usage)
            for user_id, _ in links:
                unjudged[user_id] -= 1
            for _, failure in answers.failed:
                run.fail(f"A comparison failed, and the next run tries it again: {failure}")
            run.watcher.progress("compare", sum(not left for left in unjudged.values()), len(tickets))
    finally:
        with run.ledger.write() as db:
            todo.finish(db, {owner: ticket for owner, ticket in tickets.items() if unjudged.get(owner) == 0})


def word_merges(run: Run, model: ChatModel) -> None:
    with run.ledger.read() as db:
        wanted = histories.wanted_wordings(db)
    if not wanted:
        return
    template, done = Template("merge", run.settings.prompts_dir), 0
    by_owner = groupby(wanted, key=lambda row: row[0])
    jobs = (job for user_id, rows in by_owner for job in merge_jobs(user_id, [row[1] for row in rows], template))
    for answers in model.answer(jobs):
        wordings = [(job.user_id, key, text) for job, worded in answers.done for key, text in worded.items()]
        with run.ledger.write() as db:
            runs.add_usage(db, run.id, answers.usage)
            todo.add(db, histories.save_wordings(db, wordings), "fold")
        run.report.add_usage(answers.usage)
        for _, failure in answers.failed:
            run.fail(f"Wording a merge failed, so its statements stay joined until the next run: {failure}")
        done += len(wordings)
        run.watcher.progress("merge", done, len(wanted))

"""The step after the last shard. It ends the run, or queues shards to redo flaky kills or to use a GPU."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.report.model import DETECTED, Mutant, Position, Status
from mutascope.text import plural, storable
from mutascope_server.jobs import completion, job_log, nodes
from mutascope_server.jobs.claims import Claim, complete, held
from mutascope_server.jobs.steps import fix_step, results
from mutascope_server.jobs.steps.plan_step import add_shards, add_whole_kinds
from mutascope_server.jobs.submit import FIX, MUTANTS
from mutascope_server.jobs.tables import GPU, QUEUES, Job, State, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.runs.tables import FileRow, MutantRow, Run

_BLANK = results.verdict_columns(Mutant("", "", Position(1, 1), Position(1, 1), ""), {})
#: The key in a shard's summary that says why no test could run without a GPU.
NEEDS_GPU = "needsGpu"


def finish(session: Session, claim: Claim) -> None:
    job, task = held(session, claim)
    run, shards = results.locked_run(session, job), completion.shards_of(session, job)
    goes_on = any(_retry_flaky_kills(session, job, run, shards, queue) for queue in QUEUES)
    if goes_on or _send_to_gpu(session, job, shards):
        complete(session, job, task)
        return
    completion.close_task(session, task, State.DONE)
    refusal = next((shard.summary[NEEDS_GPU] for shard in shards if NEEDS_GPU in shard.summary), None)
    if refusal and Status.PENDING in run.counts:
        completion.end(session, job, State.FAILED, f"{refusal} {completion.why_without_gpu(job, shards)}")
    elif FIX in job.kinds:
        completion.close_run(session, job, run, clock(session), is_done=True)
        job.is_fixing = True
        fix_step.begin(session, job, task)
    else:
        completion.end(session, job, State.DONE)


def _retry_flaky_kills(session: Session, job: Job, run: Run, shards: list[Task], queue: str) -> bool:
    """Judge again the mutants that were killed by a test which another shard found to be flaky.

    This cannot loop forever: only shards that did not know of a flaky test are redone, and the new shards
    know of all.
    """
    peers = [shard for shard in shards if shard.queue == queue]
    flaky = {key: finding for shard in peers for key, finding in shard.flaky.items()}
    unaware = [shard.id for shard in peers if shard.tries > 1 or shard.flaky.keys() != flaky.keys()]
    if not flaky or not unaware:
        return False
    names = {storable(finding["test"]) for finding in flaky.values()}
    numbers = {number for number, name in enumerate(run.tests) if name in names}
    row = MutantRow
    query = select(row.file_id, row.rank, row.killed_by).join_from(row, FileRow)
    is_unaware_kill = row.part.in_(unaware), row.status.in_(DETECTED)
    kills = session.execute(query.where(FileRow.run_id == run.id, *is_unaware_kill))
    doubtful = [(each.file_id, each.rank) for each in kills if numbers.intersection(each.killed_by)]
    if not doubtful:
        return False
    results.change_rows(session, run, dict.fromkeys(doubtful, _BLANK))
    job_log.write(session, job, None, f"A flaky test had killed {plural(len(doubtful), 'mutant')}.")
    is_reopened = (row.status == Status.PENDING) & row.part.in_(unaware)
    return bool(add_shards(session, job, queue, is_reopened, flaky))


def _send_to_gpu(session: Session, job: Job, shards: list[Task]) -> bool:
    lacking = (each for each in shards if completion.tests_without_gpu([each]) or NEEDS_GPU in each.summary)
    kinds = dict.fromkeys(each.kind for each in lacking)
    is_wanted = job.gpu == "prefer" and kinds and not any(shard.queue == GPU for shard in shards)
    if not is_wanted or not nodes.live(session, GPU, clock(session)):
        return False
    undetected = MutantRow.status.not_in((*DETECTED, Status.IGNORED))
    mutants = add_shards(session, job, GPU, undetected) if MUTANTS in kinds else 0
    return bool(mutants + add_whole_kinds(session, job, GPU, kinds))

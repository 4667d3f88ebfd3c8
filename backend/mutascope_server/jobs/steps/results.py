"""Writes a shard's results into the job's run, a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, select, tuple_, update
from sqlalchemy.orm import Session

from mutascope.report.model import SURVIVORS, Mutant, Report, Status
from mutascope.text import headline, printable
from mutascope_server.jobs import job_log
from mutascope_server.jobs.claims import Claim, LeaseLost, held
from mutascope_server.jobs.steps import verdict_cache
from mutascope_server.jobs.tables import GPU, Job, Task
from mutascope_server.jobs.transactions import clock
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.store.save import number_tests
from mutascope_server.runs.tables import FileRow, MutantRow, Run

#: A mutant's `file_id` and `rank`.
Place = tuple[int, int]
_AT_ONCE = 500
_VERDICT = ("reason", "static", "tests_completed", "duration_ms", "reused", "by_seed")
_SUMMARY = ("findings", "notes", "engine", "golden", "optimizers", "test_results", "tolerances")


@dataclass
class Batch:
    mutants: dict[Place, Mutant] = field(default_factory=dict)
    #: The report without its mutants, and the findings on flaky tests by test key.
    report: Report | None = None
    flaky: dict[str, dict[str, str]] = field(default_factory=dict)
    entries: verdict_cache.Entries = field(default_factory=dict)
    log: str = ""
    activity: str | None = None
    overhead: float | None = None


class PendingMutant(NamedTuple):
    place: Place
    path: str


def remaining(session: Session, task: Task) -> dict[str, PendingMutant]:
    """Return the mutants that the shard has yet to judge, and survivors that still lack a cause."""
    places = [(file_id, rank) for file_id, rank in task.mutants]
    columns = MutantRow.id, MutantRow.part, MutantRow.status, MutantRow.cause, FileRow.path
    found = _rows(session, places, *columns)
    return {
        each.id: PendingMutant((each.file_id, each.rank), each.path)
        for each in found
        if each.part != task.id or (each.status in SURVIVORS and not each.cause)
    }


def record(session: Session, claim: Claim, node_kind: str, batch: Batch) -> tuple[Job, Task]:
    """Write a batch. Writing the same batch twice changes no result. Raises LeaseLost."""
    job, task = held(session, claim)
    if batch.log.strip():
        job_log.write(session, job, task, batch.log)
    if batch.activity is not None:
        task.activity = printable(headline(batch.activity))
    if job.is_fixing:  # The run is final, and a fix's process may not change it.
        return job, task
    task.overhead = batch.overhead or task.overhead
    if batch.report:
        task.summary = mutant_rows.clean({name: getattr(batch.report, name) for name in _SUMMARY})
        task.flaky = task.flaky | batch.flaky
    if batch.mutants or batch.report:
        run = locked_run(session, job)
        run.seconds = (clock(session) - (job.started or job.created)).total_seconds()
        _write_verdicts(session, run, task, batch)
    verdict_cache.save(session, job, node_kind, batch.entries)
    return job, task


def locked_run(session: Session, job: Job) -> Run:
    query = select(Run).filter_by(id=job.run_id).with_for_update(of=Run, key_share=True)
    if run := session.scalar(query):
        return run
    raise LeaseLost  # The run was deleted, and `JobRecovery` will end the job.


def _write_verdicts(session: Session, run: Run, task: Task, batch: Batch) -> None:
    tests = number_tests(run, batch.report.tests if batch.report else [], batch.mutants.values())
    changes = {}
    for old in _rows(session, list(batch.mutants), MutantRow.status, MutantRow.part):
        place = old.file_id, old.rank
        mutant = batch.mutants[place]
        is_judged = mutant.status is not Status.PENDING
        mutant.device = task.device if is_judged else ""
        task.judged += is_judged - (old.part == task.id)
        changes[place] = {"part": task.id if is_judged else None}
        # A mutant in CPU-only code has survived on the CPU, so the GPU's "no coverage" must not replace that.
        if (task.queue, old.status, mutant.status) != (GPU, Status.SURVIVED, Status.NO_COVERAGE):
            changes[place] |= verdict_columns(mutant, tests)
    change_rows(session, run, changes)


def verdict_columns(mutant: Mutant, tests: Mapping[str, int]) -> dict[str, Any]:
    """Return values for all verdict columns, so that an update overwrites an earlier verdict fully."""
    cause, group_key = mutant_rows.grouping(mutant)
    return {name: mutant_rows.clean(getattr(mutant, name)) for name in _VERDICT} | {
        "covered_by": [tests[name] for name in mutant.covered_by],
        "killed_by": [tests[name] for name in mutant.killed_by],
        "details": mutant_rows.clean(mutant_rows.details_of(mutant, tests)),
        "cause": cause,
        "group_key": group_key,
        "status": mutant.status.value,
    }


def change_rows(session: Session, run: Run, changes: Mapping[Place, Mapping[str, Any]]) -> None:
    """Update mutants' rows, and adjust the counts of their files and of the run."""
    shifts: dict[int, Counter[str]] = defaultdict(Counter)
    alike = defaultdict(list)
    for old in _rows(session, list(changes), MutantRow.status):
        columns = changes[old.file_id, old.rank]
        shifts[old.file_id][old.status] -= 1
        shifts[old.file_id][columns.get("status", old.status)] += 1
        alike[tuple(columns)].append({**columns, "at_file": old.file_id, "at_rank": old.rank})
    is_it = (MutantRow.file_id == bindparam("at_file")) & (MutantRow.rank == bindparam("at_rank"))
    for values in alike.values():
        session.connection().execute(update(MutantRow).where(is_it), values)
    for file in session.scalars(select(FileRow).where(FileRow.id.in_(shifts))):
        file.counts = _shifted(file.counts, shifts[file.id])
        file.survivors = file.digest = None
        run.counts = _shifted(run.counts, shifts[file.id])
    run.edition, run.killers = run.edition + 1, None


def _shifted(counts: Mapping[str, int], shift: Counter[str]) -> dict[str, int]:
    return dict(Counter(counts) + shift)


def _rows(session: Session, places: Sequence[Place], *columns: Any) -> Iterator[Row[Any]]:
    key = MutantRow.file_id, MutantRow.rank
    query = select(*key, *columns).join_from(MutantRow, FileRow)
    for start in range(0, len(places), _AT_ONCE):
        some = places[start : start + _AT_ONCE]
        files = {file_id for file_id, _ in some}  # Without this, SQLite scans the table.
        yield from session.execute(query.where(MutantRow.file_id.in_(files), tuple_(*key).in_(some))).all()

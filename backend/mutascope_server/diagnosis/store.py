"""Stores a run's groups, findings and kills per test, so that no page has to read all its mutants."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, delete, func, insert, select
from sqlalchemy.orm import Session

from mutascope.report import causes, kills
from mutascope.report.model import DETECTED, SURVIVORS, Mutant, Report, Status
from mutascope.report.survivor_findings import merge_findings
from mutascope.text import storable
from mutascope_server.runs import history
from mutascope_server.runs.store import mutant_rows
from mutascope_server.runs.tables import FileRow, MutantRow, Run, SurvivorGroup


def store_from_report(session: Session, run: Run, report: Report) -> None:
    """Summarise a report that is the whole run. Its findings are kept as they came."""
    _store_groups(session, run, report.mutants())
    history.note_survivors(session, run, (pair for pair in report.mutants() if pair[1].status in SURVIVORS))
    killed = (mutant for _, mutant in report.mutants() if mutant.status is Status.KILLED)
    detected = (mutant for _, mutant in report.mutants() if mutant.status in DETECTED)
    run.killers = mutant_rows.clean(Counter(test for mutant in detected for test in mutant.killed_by))
    run.killed_how = mutant_rows.clean(Counter(mutant.killed_how for mutant in killed if mutant.killed_how))
    mutants = (mutant for _, mutant in report.mutants())
    run.kills = mutant_rows.clean(kills.per_test(mutants)) if run.has_matrix else []


def store_from_rows(session: Session, run: Run) -> None:
    """Summarise a run made of shards, and redo the findings, as each shard saw only its own survivors."""
    with_evidence: list[Mutant] = []

    def survivors() -> Iterator[tuple[str, Mutant]]:
        for path, mutant in _mutants(session, run, MutantRow.cause.is_not(None), with_tests=False):
            # Keep only survivors that can lead to a finding, since all of them might not fit in memory.
            if mutant.evidence and mutant.evidence.keys() & {"assertion", "weakInputs"}:
                with_evidence.append(mutant)
            yield path, mutant

    _store_groups(session, run, survivors())
    history.note_survivors(session, run, _mutants(session, run, MutantRow.status.in_(SURVIVORS), False))
    with_evidence.sort(key=lambda mutant: (mutant.start, mutant.id))  # The shards may have come in any order.
    run.findings = merge_findings(run.findings, with_evidence)
    run.killed_how, run.killers = _killed_how(session, run), count_killers(session, run)
    judged = MutantRow.status.in_((*DETECTED, *SURVIVORS))
    run.kills = (
        kills.per_test(mutant for _, mutant in _mutants(session, run, judged)) if run.has_matrix else []
    )


def _store_groups(session: Session, run: Run, mutants: Iterable[tuple[str, Mutant]]) -> None:
    groups = causes.weighted_groups(mutants)
    run.causes = mutant_rows.clean(causes.by_cause(group for _, group in groups))
    session.execute(delete(SurvivorGroup).filter_by(run_id=run.id))
    if groups:
        values = [
            {"run_id": run.id, "rank": rank, "weight": weight, **_columns(group)}
            for rank, (weight, group) in enumerate(groups, 1)
        ]
        session.connection().execute(insert(SurvivorGroup), values)


def _columns(group: causes.CauseGroup) -> dict[str, Any]:
    return {
        "key": mutant_rows.group_key(group["cause"], group["nextStep"]),
        "cause": storable(group["cause"]),
        "causes": mutant_rows.clean(group["causes"]),
        "next_step": storable(group["nextStep"]),
        "count": group["count"],
        "files": mutant_rows.clean(
            dict(sorted(group["files"].items(), key=lambda item: (-item[1], item[0])))
        ),
    }


def _mutants(
    session: Session, run: Run, condition: ColumnElement[bool], with_tests: bool = True
) -> Iterator[tuple[str, Mutant]]:
    """Yield the run's mutants that meet the condition, each with its file's path."""
    paths = dict(session.execute(select(FileRow.id, FileRow.path).filter_by(run_id=run.id)).all())
    tests = run.tests if with_tests else ()
    of_run = mutant_rows.select_rows(with_tests).join_from(MutantRow, FileRow)
    query = of_run.where(FileRow.run_id == run.id, condition)
    found = session.connection().execute(query.execution_options(yield_per=2000))
    return ((paths[file_id], mutant) for file_id, mutant in mutant_rows.from_rows(found, tests))


def count_killers(session: Session, run: Run) -> Counter[str]:
    killers = cast(MutantRow.killed_by, Text)
    query = select(killers, func.count()).join_from(MutantRow, FileRow).group_by(killers)
    found, names = Counter[str](), run.tests
    of_kills = query.where(FileRow.run_id == run.id, MutantRow.status.in_(DETECTED))
    for numbers, count in session.execute(of_kills):
        for number in json.loads(numbers):
            found[names[number]] += count
    return found


def _killed_how(session: Session, run: Run) -> dict[str, int]:
    killed = (
        select(MutantRow.details["killed_how"].as_string().label("how"))
        .join_from(MutantRow, FileRow)
        .where(FileRow.run_id == run.id, MutantRow.status == Status.KILLED)
        .subquery()
    )
    found = session.execute(select(killed.c.how, func.count()).group_by(killed.c.how))
    return {how: count for how, count in found if how}

"""Finds the newest result of each golden case and optimizer check, over several runs.

A run of a few checks replaces the results of those checks alone, so that other failures stay visible.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from sqlalchemy.orm import Session

from mutascope.report.sections.check_scope import ALL_CHECKS
from mutascope.report.sections.golden import CaseChange, GoldenCase, merge_cases
from mutascope.report.sections.optimizers import CheckChange, OptimizerTarget, merge_targets
from mutascope_server.runs import queries, scope
from mutascope_server.runs.scope import Condition
from mutascope_server.runs.tables import Run

#: The most runs that are read in search of a check's newest result.
MOST_RUNS = 50

T = TypeVar("T")
Change = TypeVar("Change", CaseChange, CheckChange)


class CheckResult(NamedTuple, Generic[T]):
    key: Hashable
    status: str
    run: Run
    entry: T


def golden_results(session: Session, run: Run, *conditions: Condition) -> list[CheckResult[GoldenCase]]:
    """Reads the runs of this run's project that meet the conditions."""

    def results(each: Run) -> Iterator[CheckResult[GoldenCase]]:
        seen: Counter[Hashable] = Counter()
        for case in merge_cases(each.golden):
            # Other tools' cases may have no suite, and then several of one run may have the same name.
            seen[case.key] += 1
            yield CheckResult((case.key, seen[case.key]), case.status, each, case)

    return _newest(_runs(session, run, queries.has_any(session, Run.golden), *conditions), results)


def optimizer_results(
    session: Session, run: Run, *conditions: Condition
) -> list[CheckResult[OptimizerTarget]]:
    """Like `golden_results`. Each entry is a target with one check."""

    def results(each: Run) -> Iterator[CheckResult[OptimizerTarget]]:
        for target in merge_targets(each.optimizers):
            for check in target.checks:
                alone = OptimizerTarget.of(target, checks=[check])
                yield CheckResult((target.key, check.name), check.result, each, alone)

    return _newest(_runs(session, run, queries.has_any(session, Run.optimizers), *conditions), results)


def _runs(session: Session, run: Run, *conditions: Condition) -> list[Run]:
    """Returns the runs whose results still count, the newest first, and those of uncommitted changes last."""
    found: list[Run] = []
    for each in session.scalars(queries.runs(run.project, *conditions).limit(MOST_RUNS)):
        if not any(_replaces(later, each) for later in found):
            found.append(each)
    return sorted(found, key=lambda each: each.uncommitted)


def _replaces(later: Run, earlier: Run) -> bool:
    """Whether the later run ran every check that still exists, so that the earlier run no longer counts."""
    if later.uncommitted and not earlier.uncommitted:
        return False
    # Runs of one commit add up, since they may differ in their devices and their suites.
    if earlier.commit and earlier.commit == later.commit and not earlier.uncommitted:
        return False
    if "only" in later.scope:
        return later.engine.get(ALL_CHECKS) is True or "job" in later.engine
    arguments = later.engine.get("pytestArgs")
    has_same_tests = not arguments or arguments == earlier.engine.get("pytestArgs")
    return scope.has_project_score(later) and has_same_tests


def _newest(runs: Sequence[Run], results: Callable[[Run], Iterable[CheckResult[T]]]) -> list[CheckResult[T]]:
    kept: dict[Hashable, CheckResult[T]] = {}
    for run in runs:
        for result in results(run):
            newer = kept.get(result.key)
            # A skip, such as on a machine without a GPU, says less than an older result does.
            if newer is None or (newer.status == "skipped" and result.status != "skipped"):
                kept[result.key] = result
    return list(kept.values())


def known_changes(head: Run, changes: Iterable[Change]) -> list[Change]:
    """Drops the "removed" checks from a comparison whose head ran only some, and so cannot tell."""
    is_partial = head.engine.get(ALL_CHECKS) is False
    return [each for each in changes if not (is_partial and each.change == "removed")]


class CheckSummary(NamedTuple):
    counts: Counter[str]
    #: The worst status, and the newest run that has it.
    status: str
    run: Run


def summarise(results: Sequence[CheckResult[T]]) -> CheckSummary | None:
    if not results:
        return None
    order = ("failed", "warned", "passed", "waived", "skipped")
    worst = min(results, key=lambda each: order.index(each.status))
    return CheckSummary(Counter(each.status for each in results), worst.status, worst.run)

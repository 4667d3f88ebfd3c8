"""Runs a project's golden cases, or its optimizer checks with the targets in parallel."""

import re
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from mutascope.engine.checks.check_run import CheckProcess, CheckRun, prepared_run, test_sources
from mutascope.engine.execution import shipping
from mutascope.engine.execution.environment import THREADS
from mutascope.engine.halt import Halt
from mutascope.engine.host.resources import default_jobs
from mutascope.engine.progress import Progress
from mutascope.optim.suites import read_suites
from mutascope.probe.protocol import CheckOrders
from mutascope.report.model import Report
from mutascope.report.sections import optimizers
from mutascope.report.sections.golden import GoldenCase
from mutascope.settings import Settings

#: The scope of a report that has only checks, so that it is never taken for the project's score.
GOLDEN_SCOPE = {"only": "golden"}
_FIXTURE = re.compile(rb"def \w+(?:\[.*?\])?\([^)]*\b(golden|parity)\b")


def has_goldens(settings: Settings) -> bool:
    """Whether the project seems to have golden cases. Its own `golden` or `parity` fixture also matches."""
    return bool(settings.golden) or any(map(mentions_goldens, test_sources(settings)))


def mentions_goldens(source: bytes) -> bool:
    return bool(_FIXTURE.search(source))


def run_goldens(
    settings: Settings,
    progress: Progress | None = None,
    halt: Halt | None = None,
    *,
    is_alone: bool = False,
    update: bool = False,
    twin: Path | None = None,
) -> Report:
    """Runs the golden cases. Raises BadInput and CannotJudge.

    With `is_alone`, runs only the settings' suites, without the project's conftest and pytest settings.
    """
    with prepared_run(settings, progress, halt, is_alone, twin) as run:
        shipping.ship_data(run.scratch, settings.project, settings.suites)
        run.progress.stage("Checking golden cases")
        lane, report = CheckProcess(run, "golden cases"), run.report
        while lost := lane.run_remaining({"golden": settings.golden, "update": update}):
            run.entries[lost["id"]] = [lost["blank"] | {"status": "failed", "message": lost["ending"]}]
        report.scope = dict(GOLDEN_SCOPE)
        report.golden = [GoldenCase.of(entry) for each in run.entries.values() for entry in each]
        run.note_skips(report.golden)
    return report


OPTIM_SCOPE = {"only": "optim"}
#: The most pytest processes at once. Each imports torch, and holds a CUDA context on a GPU.
_MAX_LANES = 8
_IMPORTS_OPTIM = re.compile(rb"\bmutascope\.optim\b|from mutascope import .*\boptim\b")


def has_optimizers(settings: Settings) -> bool:
    return bool(settings.optim) or any(map(mentions_optimizers, test_sources(settings)))


def mentions_optimizers(source: bytes) -> bool:
    return bool(_IMPORTS_OPTIM.search(source))


def run_optimizers(
    settings: Settings,
    progress: Progress | None = None,
    halt: Halt | None = None,
    *,
    is_alone: bool = False,
    update: bool = False,
    twin: Path | None = None,
) -> Report:
    """Like `run_goldens`. Raises BadInput and CannotJudge."""
    with prepared_run(settings, progress, halt, is_alone, twin) as run:
        run.progress.stage("Checking optimizers")
        run.variables = dict.fromkeys(THREADS, "1") | run.variables
        claims = run.scratch / "claims"
        claims.mkdir()
        orders: CheckOrders = {"optim": settings.optim, "update": update, "claims": str(claims)}
        count = _lanes(settings)
        with ThreadPoolExecutor(count) as pool:
            lanes = [pool.submit(_run_lane, run, f"lane{number}", orders) for number in range(count)]
            try:
                for lane in wait(lanes, return_when=FIRST_EXCEPTION).done:
                    lane.result()
            except BaseException:
                run.halt.request()
                raise
        report = run.report
        in_order = (entry for id in run.ids for entry in run.entries.get(id, ()))
        report.scope, report.optimizers = dict(OPTIM_SCOPE), optimizers.merge_targets(in_order)
        run.note_skips(check for target in report.optimizers for check in target.checks)
    return report


def _lanes(settings: Settings) -> int:
    """Chooses the number of processes. A target without a colon is a whole package, so it needs many."""
    names = [name for suite in read_suites(settings.optim or {}) for name in suite.target]
    work = sum(1 if ":" in name else 2 * _MAX_LANES for name in names) // 2
    return max(1, min(settings.jobs or min(default_jobs(), _MAX_LANES), work))


def _run_lane(run: CheckRun, name: str, orders: CheckOrders) -> None:
    """Runs checks in one lane. One that crashes pytest is rerun to record its script, and then reported."""
    lane, watched, ended = CheckProcess(run, "optimizer checks", name), "", list[str]()
    while lost := lane.run_remaining(orders | {"watched": watched, "lost": ended}):
        if lost["id"] != watched:
            watched = lost["id"]
            continue
        ended.append(watched)
        script = {"script": lost["script"]} if "script" in lost else {}
        lost["blank"]["checks"][0] |= {"message": lost["ending"], **script}
        run.entries[watched] = [lost["blank"]]

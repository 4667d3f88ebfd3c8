"""Runs a project's golden cases, or its optimizer checks with the targets in parallel."""

import re
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from mutascope.engine.checks.check_run import CheckProcess, CheckRun, staged, test_sources
from mutascope.engine.execution import shipping
from mutascope.engine.execution.environment import THREADS
from mutascope.engine.halt import Halt
from mutascope.engine.host.resources import default_jobs
from mutascope.engine.progress import Progress
from mutascope.optim.suites import read_suites
from mutascope.report.model import Report
from mutascope.report.sections import optimizers
from mutascope.report.sections.golden import GoldenCase
from mutascope.settings import Settings

#: A report's scope, so that it is never taken for the project's score.
GOLDEN_SCOPE = {"only": "golden"}
_FIXTURE = re.compile(rb"def \w+(?:\[.*?\])?\([^)]*\b(golden|parity)\b")


def has_goldens(settings: Settings) -> bool:
    """Or may have, since a fixture of those names can be the project's own."""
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
    """With `is_alone`, only the settings' suites, without the project's conftest and pytest settings.

    Raises BadInput and CannotJudge.
    """
    with staged(settings, progress, halt, is_alone, twin) as stage:
        shipping.ship_data(stage.scratch, settings.project, settings.suites)
        stage.progress.stage("Checking golden cases")
        lane, report = CheckProcess(stage, "golden cases"), stage.report
        while lost := lane.go_on({"golden": settings.golden, "update": update}):
            stage.entries[lost["id"]] = [lost["blank"] | {"status": "failed", "message": lost["ending"]}]
        report.scope = dict(GOLDEN_SCOPE)
        report.golden = [GoldenCase.of(entry) for each in stage.entries.values() for entry in each]
        stage.note_skips(report.golden)
    return report


OPTIM_SCOPE = {"only": "optim"}
#: Each lane imports torch and the targets, and on a GPU holds a context.
_MAX_LANES = 8
_ONE_LINE = re.compile(rb"\bmutascope\.optim\b|from mutascope import .*\boptim\b")


def has_optimizers(settings: Settings) -> bool:
    return bool(settings.optim) or any(map(mentions_optimizers, test_sources(settings)))


def mentions_optimizers(source: bytes) -> bool:
    return bool(_ONE_LINE.search(source))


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
    with staged(settings, progress, halt, is_alone, twin) as stage:
        stage.progress.stage("Checking optimizers")
        stage.variables = dict.fromkeys(THREADS, "1") | stage.variables
        (claims := stage.scratch / "claims").mkdir()
        orders: dict[str, object] = {"optim": settings.optim, "update": update, "claims": str(claims)}
        with ThreadPoolExecutor(count := _lanes(settings)) as pool:
            lanes = [pool.submit(_work, stage, f"lane{number}", orders) for number in range(count)]
            try:
                for lane in wait(lanes, return_when=FIRST_EXCEPTION).done:
                    lane.result()
            except BaseException:
                stage.halt.request()
                raise
        report = stage.report
        in_order = (entry for id in stage.ids for entry in stage.entries.get(id, ()))
        report.scope, report.optimizers = dict(OPTIM_SCOPE), optimizers.merge_targets(in_order)
        stage.note_skips(check for target in report.optimizers for check in target.checks)
    return report


def _lanes(settings: Settings) -> int:
    """Only a package, which has no colon, or a list keeps several busy."""
    names = [name for suite in read_suites(settings.optim or {}) for name in suite.target]
    work = sum(1 if ":" in name else 2 * _MAX_LANES for name in names) // 2
    return max(1, min(settings.jobs or min(default_jobs(), _MAX_LANES), work))


def _work(stage: CheckRun, name: str, orders: dict[str, object]) -> None:
    """A check that takes the process down runs once more, and then tells its script before each step."""
    lane, watched, ended = CheckProcess(stage, "optimizer checks", name), "", list[str]()
    while lost := lane.go_on(orders | {"watched": watched, "lost": ended}):
        if lost["id"] != watched:
            watched = lost["id"]
            continue
        ended.append(watched)
        script = {"script": lost["script"]} if "script" in lost else {}
        lost["blank"]["checks"][0] |= {"message": lost["ending"], **script}
        stage.entries[watched] = [lost["blank"]]

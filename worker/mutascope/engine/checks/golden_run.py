"""Runs a project's golden cases."""

import re
from pathlib import Path

from mutascope.engine.checks.check_run import CheckProcess, staged, test_sources
from mutascope.engine.execution import shipping
from mutascope.engine.halt import Halt
from mutascope.engine.progress import Progress
from mutascope.report.model import Report
from mutascope.report.sections.golden import GoldenCase
from mutascope.settings import Settings

#: A report's scope, so that it is never taken for the project's score.
SCOPE = {"only": "golden"}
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
        report.scope = dict(SCOPE)
        report.golden = [GoldenCase.of(entry) for each in stage.entries.values() for entry in each]
        stage.note_skips(report.golden)
    return report

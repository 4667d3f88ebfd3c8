"""The commands that repeat one golden case or one optimizer check.

Plain pytest would not do. It does not know a suite that was named on the command line, and it records a
missing golden file instead of failing.
"""

import shlex

from mutascope.engine.project.checkout import CODE_DIGEST
from mutascope.report.sections.check_scope import suite_arguments
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerCheck, OptimizerTarget
from mutascope_server.runs.tables import Run


def golden_command(run: Run, case: GoldenCase, flags: list[str]) -> str:
    """Returns "" if the report does not say how the case was run."""
    return _command(run, ["golden", *flags], suite_arguments(run.engine), case.test)


def optimizer_command(run: Run, target: OptimizerTarget, check: OptimizerCheck, flags: list[str]) -> str:
    given = suite_arguments(run.engine)
    arguments = None if given is None else [target.name, *given, f"--check={check.name}"]
    return _command(run, ["optim", *flags], arguments, check.test)


def _command(run: Run, start: list[str], arguments: list[str] | None, test: str) -> str:
    if arguments is None:
        # Older reports of checks alone do not say whether their suite is in the project's settings.
        if not test or ("only" in run.scope and CODE_DIGEST not in run.engine):
            return ""
        arguments = ["--", test]
    return shlex.join(["mutascope", *start, *arguments])

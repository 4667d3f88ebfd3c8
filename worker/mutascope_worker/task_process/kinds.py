"""What each kind of job does in a shard.

To add a kind, enter it here and name it in the server's `jobs.asking.DEFAULT_KINDS`. It gets one shard, and
another on a GPU if its report asks for one. Its `golden`, `optimizers`, `findings` and `notes` join the run.
The kind `fix` needs the finished run, so it is no shard but a step of its own: `steps.fix`.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from mutascope.engine.assignment import Assignment
from mutascope.engine.checks.golden_run import has_goldens, run_goldens
from mutascope.engine.checks.optim_run import has_optimizers, run_optimizers
from mutascope.engine.halt import Halt
from mutascope.engine.progress import Progress
from mutascope.engine.run import run
from mutascope.report.model import Report
from mutascope.settings import Settings


class JobKind(NamedTuple):
    #: Whether the project has anything for it, told without running its code.
    applies: Callable[[Settings], bool]
    run: Callable[[Settings, Progress, Assignment], Report]


def _mutants(settings: Settings, progress: Progress, assignment: Assignment) -> Report:
    return run(settings, progress, assignment=assignment)


def _checks(
    check: Callable[..., Report], settings: Settings, progress: Progress, assignment: Assignment
) -> Report:
    """Alone on its GPU, so that no check fails for the memory that a neighbour has taken."""
    with assignment.neighbours.gpu.take(alone=True, halt=Halt()):
        return check(settings, progress, twin=assignment.twin)


KINDS = {
    "mutants": JobKind(lambda _: True, _mutants),
    "golden": JobKind(has_goldens, functools.partial(_checks, run_goldens)),
    "optim": JobKind(has_optimizers, functools.partial(_checks, run_optimizers)),
}

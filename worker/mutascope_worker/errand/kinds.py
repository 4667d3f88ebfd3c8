"""What each kind of job does in a shard.

To add a kind, write a function that returns its report, enter it here, and name it in the server's
`jobs.asking.KINDS`. It gets one shard, and its `golden`, `optimizers`, `findings` and `notes` join the run.
"""

from collections.abc import Callable

from mutascope.engine.assignment import Assignment
from mutascope.engine.progress import Progress
from mutascope.engine.run import run
from mutascope.report.model import Report
from mutascope.settings import Settings

Kind = Callable[[Settings, Progress, Assignment], Report]


def _mutants(settings: Settings, progress: Progress, assignment: Assignment) -> Report:
    return run(settings, progress, assignment=assignment)


KINDS: dict[str, Kind] = {"mutants": _mutants}

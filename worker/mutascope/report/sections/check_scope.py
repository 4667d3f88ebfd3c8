"""Says whether a run holds all of a project's golden cases or optimizer checks, and how to repeat one.

`mutascope golden` and `mutascope optim` may run only a few checks, which then say nothing of the others.
"""

from collections.abc import Mapping
from typing import Any

#: This key in a report's `engine` is true if the command ran all of the project's checks of its kind.
ALL_CHECKS = "allChecks"
#: This one holds the arguments that described a suite on the command line.
SUITE_ARGUMENTS = "suiteArguments"


def suite_arguments(engine: Mapping[str, Any]) -> list[str] | None:
    """Returns None for a run of the project's own suites. An upload may hold anything, so this checks it."""
    found = engine.get(SUITE_ARGUMENTS)
    return list(map(str, found)) if isinstance(found, list) else None

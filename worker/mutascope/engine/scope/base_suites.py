"""The golden and optimizer suites of the merge base, told without running anything."""

from collections.abc import Callable

from mutascope.engine.checks.runs import has_goldens, has_optimizers, mentions_goldens, mentions_optimizers
from mutascope.engine.project.base_settings import table_at
from mutascope.engine.project.changes import GitChanges
from mutascope.errors import BadInput
from mutascope.mutate.targets import is_test
from mutascope.report.sections.delta import GOLDEN, OPTIM
from mutascope.settings import Settings


def base_suites(settings: Settings, changes: GitChanges) -> tuple[list[str], dict[str, list[str]]]:
    """The kinds of suite that either side has, and for each kind the suites that the change removes.

    A suite is a table of the settings, or a test file.
    """
    try:
        table = table_at(settings.project, changes.base)[1]
    except BadInput:  # the change may be the one that mends the file
        table = {}
    # From the path at the base to the path now, which for a deleted file is the same.
    files = {old: path for path, old in changes.paths.items() if old} | {
        path: path for path in changes.deleted
    }
    tests = {old: path for old, path in files.items() if old.endswith(".py") and is_test(old)}

    def gone(kind: str, now: dict[str, object] | None, mentions: Callable[[bytes], bool]) -> list[str]:
        declared = table[kind] if isinstance(table.get(kind), dict) else {}
        return sorted(declared.keys() - (now or {}).keys()) + [
            old
            for old, path in sorted(tests.items())
            if mentions(changes.old(old)) and not (is_test(path) and mentions(changes.on_disk(path)))
        ]

    removed = {
        GOLDEN: gone(GOLDEN, settings.golden, mentions_goldens),
        OPTIM: gone(OPTIM, settings.optim, mentions_optimizers),
    }
    has_now = {GOLDEN: has_goldens(settings), OPTIM: has_optimizers(settings)}
    kinds = [kind for kind, names in removed.items() if names or has_now[kind]]
    return kinds, {kind: names for kind, names in removed.items() if names}

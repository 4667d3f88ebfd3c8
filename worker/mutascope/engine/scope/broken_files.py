"""Tells a test file that a change has broken from one that could not be collected before it either."""

from collections.abc import Callable, Mapping

from mutascope.engine.baseline.broken_files import broken_under_plain_pytest
from mutascope.engine.checks.runs import mentions_goldens, mentions_optimizers
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.project.changes import GitChanges
from mutascope.engine.scope.since import edits_back_to_base
from mutascope.errors import CannotJudge
from mutascope.text import plural


def refuse_if_broken_by_change(
    pool: SlotPool,
    paths: Mapping[str, str],
    errors: Mapping[str, str],
    is_same_with: Callable[[str, Mapping[str, bytes | None]], bool] = lambda path, contents: False,
) -> None:
    """Raises CannotJudge if one of these collectors may not be set aside. Both mappings go by pytest's id.

    `is_same_with` says whether a test file is known to do the same when files have other contents.
    """
    settings, files = pool.settings, pool.inventory.files
    for id, path in paths.items():
        data = files[path].data if path in files else b""
        # Golden cases and optimizer checks decide the exit code, so they must not drop out quietly.
        if path in settings.suite_files or mentions_goldens(data) or mentions_optimizers(data):
            raise CannotJudge(f"pytest cannot collect {id}: {errors[id]}")
    ref = settings.since or settings.settings_from
    if not paths or not ref or settings.id:
        return
    changes = GitChanges(settings.project, ref, settings.outputs)
    at_base = edits_back_to_base(changes, pool)
    paths = {id: path for id, path in paths.items() if not is_same_with(path, at_base)}
    if not changes.touched or not paths:
        return
    old = {id: changes.paths.get(path, path) or path for id, path in paths.items()}
    before = broken_under_plain_pytest(pool, list(old.values()), at_base)
    if new := [id for id in paths if old[id] not in before.values()]:
        others = f" and {plural(len(new) - 1, 'more file')}" if new[1:] else ""
        raise CannotJudge(
            f"Since the change, pytest cannot collect {new[0]}{others}: {errors[new[0]]}\n"
            "Fix it, or leave it out with `mutascope run -- --ignore FILE`."
        )

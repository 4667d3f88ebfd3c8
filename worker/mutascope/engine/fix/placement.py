"""Chooses files for the new tests, such that the run's pytest arguments will select them."""

import dataclasses
import re
import shlex
from collections.abc import Sequence

from mutascope.engine.execution.slot import RunOptions
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.patched_suite import PatchedSuite
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.fix.patch.draft import PatchDraft, origins, own_files
from mutascope.fix.patch.files import PlacedTest, is_guarded

#: pytest's flags that choose among the tests of a file.
FILTERS = ("-k", "-m", "--deselect")


def ordinary_tests(pool: SlotPool, suite: Suite) -> list[Test]:
    """The ordinary tests whose style new ones can follow, without doctests and the cases of data files."""
    files = pool.inventory.files
    own = {test.path for test in suite.tests.values()}.intersection(suite.test_code)
    definition = re.compile(rb"(?m)^\s*(async def|def|class) ")
    paths = {path for path in own if path in files and definition.search(files[path].data)}
    return [test for test in suite.tests.values() if test.path in paths]


def place(pool: SlotPool, suite: Suite, draft: PatchDraft, fallback: str) -> PatchDraft:
    """Put new tests in a new file if pytest selects it, or else in the file that their calls came from."""
    inventory, workspace = pool.inventory, pool.slot().workspace
    origin, usable = origins(draft.tests, fallback), {test.path for test in ordinary_tests(pool, suite)}
    editable = {path for path in origin.values() if path in usable and workspace.can_edit(path)}
    origin = {source: path if path in editable else fallback for source, path in origin.items()}
    existing = [*inventory.files, *inventory.unread()]
    draft = dataclasses.replace(draft, test_files=own_files(origin, existing, draft.texts))
    guarded = {source: path for source, path in origin.items() if is_guarded(draft.texts.get(path, ""))}
    draft = dataclasses.replace(draft, test_files={**draft.test_files, **guarded})
    missed = _unselected(pool, suite, draft)
    if moved := {source: origin[source] for source in missed if origin[source] in draft.texts}:
        still = _unselected(pool, suite, dataclasses.replace(draft, test_files={**draft.test_files, **moved}))
        better = {source: path for source, path in moved.items() if still.get(source, 0) < missed[source]}
        return dataclasses.replace(draft, test_files={**draft.test_files, **better})
    return draft


def _unselected(pool: SlotPool, suite: Suite, draft: PatchDraft) -> dict[str, int]:
    """For each mutated file, the number of its new tests that pytest does not select."""
    options: RunOptions = {"stop": False, "list_tests": True, "collect_only": True}
    attempt = PatchedSuite(pool, suite, draft.files, None).run(pool.slot(), None, None, Mode.COLD, **options)
    keys = attempt.collected["tests"] if attempt.collected else {}
    sources = [each.test.mutants[0].source.path for each in draft.placed if each.key not in keys]
    return {source: sources.count(source) for source in sources}


def advice(arguments: tuple[str, ...], missed: Sequence[PlacedTest]) -> str:
    said = f"pytest's arguments (`{shlex.join(arguments)}`)" if arguments else "pytest's settings"
    paths, steps = sorted({each.path for each in missed}.difference(arguments)), []
    if paths:
        steps.append(f"add {shlex.join(paths)} to the arguments")
    if not paths or any(each.startswith(FILTERS) for each in arguments):
        steps.append(f"widen -k or -m to match names such as `{missed[0].name}`")
    remedy = ", and ".join(steps)
    return f"{said} do not select {len(missed)} of the new tests. {remedy[0].upper()}{remedy[1:]}."

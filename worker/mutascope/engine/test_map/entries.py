"""Turns what was seen of one test file into its entry for the test map."""

import dataclasses
import re

from mutascope.engine.cache.environment_digest import uses_of
from mutascope.engine.cache.fingerprints import Fingerprints
from mutascope.engine.cache.project_digest import FileHashes, files_used
from mutascope.engine.model.suite import Suite, TestTrace
from mutascope.engine.test_map.code import ProjectCode
from mutascope.engine.test_map.stored import MappedFile
from mutascope.probe.protocol import FileSummary

#: Installed code counts by its version, and the kernel's files differ on every reading.
_NOT_HASHED = re.compile(
    r"^/(proc|sys|dev)(/|$)|/(site-packages|dist-packages|lib(64)?/python3[.\d]*t?)(/|$)"
)


def functions_run(suite: Suite, summary: FileSummary | None, code: ProjectCode) -> dict[str, set[str]]:
    """The files that the tests and their subprocesses import, each with its functions that ran."""
    found = code.functions_in(suite.traces())
    for path, lines in summary["subprocesses"]["ran"].items() if summary else ():
        if path in code.files:
            headers = code.units(path).headers
            found.setdefault(path, set()).update(headers[line] for line in lines if line in headers)
    return found


def new_entry(
    suite: Suite,
    summary: FileSummary | None,
    functions: dict[str, set[str]],
    contents: FileHashes,
    prints: Fingerprints,
) -> MappedFile:
    """The entry without its digest, its versions of code, its unsteady tests and its libraries' settings."""
    traces, inventory = suite.traces(), contents.inventory
    read_by_tests = {path for test in suite.tests.values() for path in test.seen.reads}
    read_by_subprocesses = summary["subprocesses"]["reads"] if summary else []
    # Only the code that this file imports can name the outside files and variables that it uses.
    imported = dataclasses.replace(inventory, files={path: inventory.files[path] for path in functions})
    uses, outcomes = uses_of([suite], imported), [test.outcome for test in suite.tests.values()]
    return MappedFile(
        digest="",
        code=[],
        functions={path: sorted(names) for path, names in functions.items() if names},
        reads=sorted(files_used(suite).union(contents.data_opened_by(suite), read_by_subprocesses)),
        listed=sorted({".", *inventory.folders} & read_by_tests.union(read_by_subprocesses)),
        outside=[prints.name(path) for path in uses.files if not _NOT_HASHED.search(path)],
        variables=uses.variables,
        variables_read=suite.summary.get("variables", []),
        sought=list(map(prints.name, uses.sought)),
        missing=sorted({name for seen in traces for name in seen.missing}),
        leftovers=summary["leftovers"] if summary else [],
        seconds=round(sum(test.seconds for test in suite.tests.values()), 3),
        tests=len(suite.order),
        passed=outcomes.count("passed"),
        failed=outcomes.count("failed"),
        is_blind=summary is None or any(_is_blind(seen, summary) for seen in traces),
        has_subprocesses=any(map(_has_started_process, traces)),
        has_native_threads=bool(summary and summary["has_native_threads"]),
        broken={id: prints.name(_without_values(message)) for id, message in suite.broken.items()},
        without_gpu=suite.without_gpu,
    )


def add_library_settings(entry: MappedFile, suite: Suite, code: ProjectCode) -> None:
    """A test that fails is set aside, so what it changes does not count."""

    def changes(seen: TestTrace) -> set[tuple[str, str]]:
        return {(function, each.library) for function, each in code.changes_in([seen]) if each.is_certain}

    by_test = {test: changes(test.seen) for test in suite.tests.values() if test.outcome != "failed"}
    entry.settings = {}
    for function, library in sorted(changes(suite.at_import).union(*by_test.values())):
        entry.settings.setdefault(function, []).append(library)
    setters = [test for test, found in by_test.items() if found]
    entry.setting_tests = sorted({test.name for test in setters})
    entry.setting_seconds = round(sum(test.seconds for test in setters), 3)


def _has_started_process(seen: TestTrace) -> bool:
    return seen.blind_cause is not None and seen.blind_cause["kind"] == "process"


def _is_blind(seen: TestTrace, summary: FileSummary) -> bool:
    return seen.blind and not (_has_started_process(seen) and summary["subprocesses"]["is_complete"])


def unsteady_tests(suite: Suite, path: str) -> set[str]:
    """The file's tests that did not pass and may next time, as pytest's ids name them after the file."""
    return {
        test.id.partition("::")[2]
        for test in suite.tests.values()
        if test.path == path and test.key not in suite.steadily_red
        if test.outcome == "failed"
        or (test.outcome == "skipped" and (test.seen.online or test.seen.hostwide))
    }


def _without_values(error: str) -> str:
    """The map is shared, and only an import's message is sure to hold no secret."""
    kind = error.partition(":")[0]
    if kind in ("ImportError", "ModuleNotFoundError"):
        return error
    return kind if kind.isidentifier() else "an error"

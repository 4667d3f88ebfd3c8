"""mutmut 3's `mutants/` folder: a `.meta` file of exit codes beside each rewritten source file."""

from collections.abc import Callable, Collection
from typing import Any

from mutascope.report.fields import field, parse_json, texts
from mutascope.report.importers.edits import line_diff, shared_tokens
from mutascope.report.importers.mutmut3 import GUESSED_PATHS, TOOL, VERDICTS, Name, parse_name
from mutascope.report.importers.mutmut3_source import Function, recover
from mutascope.report.importers.partial import PartialReport, learn, some_files
from mutascope.report.lines import Lines
from mutascope.report.model import Lack, Mutant, Report

STATS = ("mutmut-stats.json", "mutmut-cicd-stats.json")

_EXIT_CODES: dict[str, list[int | None]] = {
    "survived": [0],
    "killed": [1, 3],
    "check was interrupted by user": [2],
    "no tests": [5, 33],
    "skipped": [34],
    "timeout": [36, -24, 24, 152, 255],
    "caught by type check": [37],
    "segfault": [-11, -9],
    "not checked": [None],
}
_BY_EXIT_CODE = {code: word for word, codes in _EXIT_CODES.items() for code in codes}


def is_meta(document: Any) -> bool:
    return isinstance(document, dict) and "exit_code_by_key" in document


def read_meta(document: dict[str, Any]) -> Report:
    found = PartialReport(TOOL)
    _add_file(found, document, "", None, {})
    found.report.scope = some_files(found.report.files)
    return found.finish()


def read_folder(names: Collection[str], load: Callable[[str], str]) -> Report:
    found = PartialReport(TOOL)
    stats = {name.rpartition("/")[2]: name for name in names if name.rpartition("/")[2] in STATS}
    tests = _tests(parse_json(load(stats[STATS[0]]))) if STATS[0] in stats else {}
    tops, without_mutants = set(), []
    for name in sorted(name.removesuffix(".meta") for name in names if name.endswith(".py.meta")):
        try:
            meta = parse_json(load(f"{name}.meta"))
            path = _add_file(found, meta, name, load(name) if name in names else None, tests)
        except ValueError as error:
            error.args = (f"in {name.rpartition('/')[2][:200]}.meta, {error}",)
            raise
        if not path:
            without_mutants.append(name)
        elif name.endswith(path):
            tops.add(name.removesuffix(path))
    report = found.finish()
    if len(tops) == 1:
        (top,) = tops
        report.other_files = [name.removeprefix(top) for name in without_mutants if name.startswith(top)]
    report.tests = sorted({test for some in tests.values() for test in some})
    is_whole = bool(stats)
    if STATS[1] in stats:
        # Exported on request, so it may be older than the rest.
        stated, held = field(parse_json(load(stats[STATS[1]])), "total", int), report.counts.total()
        if stated != held:
            report.notes.append(f"{STATS[1]} counts {stated:,} mutants, but the .meta files hold {held:,}.")
        is_whole = stated <= held
    report.scope = {} if is_whole else some_files(report.files)
    return report


def _tests(stats: Any) -> dict[str, list[str]]:
    by_function = field(stats, "tests_by_mangled_function_name", dict, {})
    return {function: sorted(texts(by_function, function)) for function in by_function}


def _add_file(
    found: PartialReport, meta: Any, member: str, code: str | None, tests: dict[str, list[str]]
) -> str:
    """Returns the file's path, or nothing if it has no mutants."""
    codes, seconds = field(meta, "exit_code_by_key", dict), field(meta, "durations_by_key", dict, {})
    names = {key: parse_name(key) for key in codes}
    if not names:
        return ""
    first = next(iter(names.values()))
    path = _path(member, first) or first.path
    if path in found.report.files or any(name.module != first.module for name in names.values()):
        raise ValueError(f"the mutants of {path[:200]!r} come twice, or mixed with another file's")
    if not _path(member, first) and GUESSED_PATHS not in found.report.notes:
        found.report.notes.append(GUESSED_PATHS)
    source, functions = recover(code or "")
    is_exact = source is not None and all(name.mangled in functions for name in names.values())
    lines = Lines(source or "")
    for key, name in names.items():
        word = _BY_EXIT_CODE.get(field(codes, key, int, None), "suspicious")
        mutant = found.add(path, key, VERDICTS[word])
        mutant.function, mutant.covered_by = name.function, tests.get(key.rpartition("__mutmut_")[0], [])
        if 0 < (taken := field(seconds, key, float, 0)) < 2_000_000:
            mutant.duration_ms = round(taken * 1000, 3)
        if is_exact:
            _locate(mutant, functions[name.mangled], name.mangled, lines)
        elif (function := functions.get(name.mangled)) and (
            diff := line_diff(function.original, function.mutants[name.mangled])
        ):
            found.show(path, mutant, diff, has_file_lines=False)
    if is_exact:
        found.file(path).source, found.file(path).partial = lines.text, False
    return path


def _path(member: str, name: Name) -> str:
    """A module's name has lost `src/` and `__init__`, but its place in the folder has not."""
    for path in (name.path, name.path.removesuffix(".py") + "/__init__.py"):
        for candidate in (f"src/{path}", path):
            if f"/{member}".endswith(f"/{candidate}"):
                return candidate
    return ""


def _locate(mutant: Mutant, function: Function, mangled: str, source: Lines) -> None:
    old, new = function.original.removesuffix("\n"), function.mutants[mangled].removesuffix("\n")
    head, tail = shared_tokens(old, new)
    mutant.start = source.position(function.offset + head)
    mutant.end = source.position(function.offset + len(old) - tail)
    mutant.replacement = new[head : len(new) - tail]
    learn(mutant, Lack.LINE, Lack.COLUMNS, Lack.REPLACEMENT)

"""Reads mutmut 3's `mutants/` folder, the text of its `results` and `show`, and its CI/CD stats."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from msgspec import Struct, defstruct

from mutascope.formats.importers.common.diffs import (
    LineCursor,
    ParsedDiff,
    line_diff,
    read_diff,
    shared_tokens,
)
from mutascope.formats.importers.common.partial import (
    ImportedStatus,
    PartialReport,
    check_count,
    learn,
    some_files,
    status_of,
)
from mutascope.formats.importers.mutmut3_source import MutatedFunction, recover
from mutascope.json_input import Count, as_object, convert, parse_json
from mutascope.report.lines import Lines
from mutascope.report.model import Lack, Mutant, Report, Status

TOOL = "mutmut 3"
VERDICTS: dict[str, ImportedStatus] = {
    "killed": (Status.KILLED, ""),
    "survived": (Status.SURVIVED, ""),
    "no tests": (Status.NO_COVERAGE, ""),
    "timeout": (Status.TIMEOUT, ""),
    "segfault": (Status.KILLED, "segfault"),
    "skipped": (Status.IGNORED, "skipped"),
    "suspicious": (Status.RUNTIME_ERROR, "suspicious: the tests ended with an unexpected exit code"),
    "caught by type check": (Status.COMPILE_ERROR, "caught by type check"),
    "check was interrupted by user": (Status.PENDING, "interrupted"),
    "not checked": (Status.PENDING, ""),
}
MARK = r"(?:# )?[^\s:]{1,1024}__mutmut_\d+:"
GUESSED_PATHS = (
    "mutmut names modules, not files, so a path may lack `src/` or stand for a package's __init__.py."
)

_RESULT = re.compile(r"(# )?([^\s:]+): ([a-z ]+)")
_MANGLED = re.compile(r"x(?:_|ǁ([^ǁ]+)ǁ)(.+)__mutmut_(\d{1,9})")


class MutantName(NamedTuple):
    """`shop.cart.xǁCartǁadd__mutmut_2` is the second mutant of `Cart.add` in `shop.cart`."""

    module: str
    mangled: str
    function: str

    @property
    def path(self) -> str:
        return self.module.replace(".", "/") + ".py"


def parse_name(key: str) -> MutantName:
    module, _, mangled = key.rpartition(".")
    match = _MANGLED.fullmatch(mangled)
    if not module or not match:
        raise ValueError(f"{key[:200]!r} is not the name of a mutant")
    return MutantName(module, mangled, ".".join(filter(None, match.group(1, 2))))


def read_text(text: str) -> Report:
    cursor = LineCursor(text)
    words: dict[str, str] = {}
    diffs: dict[str, ParsedDiff] = {}
    lists_killed = False
    for line in cursor:
        match = _RESULT.fullmatch(line.strip())
        if not match or "__mutmut_" not in match[2]:
            is_rest = line.startswith(("-", "+", "@", " ", "#")) and line.strip()
            if (words and is_rest) or re.match(rf"\s*{MARK}", line):
                raise cursor.fault(f"{line[:60]!r} is out of place, so the text is cut short or was edited")
            continue
        is_shown, key, word = match.groups()
        if words.setdefault(key, word) != word:
            raise cursor.fault(f"{key[:200]} has a second status")
        # `show` prints any chosen mutants, so only `results --all` proves that the killed ones are listed.
        lists_killed |= word == "killed" and not is_shown
        diff = read_diff(cursor) if is_shown else None
        if diff:
            diffs[key] = diff
        elif is_shown and cursor.at_end:
            raise cursor.fault("the last mutant has no diff, so the text is cut short")
    if not words:
        raise ValueError("it is cut short before its first result")
    return _report(words, diffs, lists_killed)


def _report(words: dict[str, str], diffs: dict[str, ParsedDiff], lists_killed: bool) -> Report:
    found = PartialReport(TOOL)
    paths = {parse_name(key).module: diff.path for key, diff in diffs.items()}
    for key, word in words.items():
        name = parse_name(key)
        path = paths.get(name.module, name.path)
        mutant = found.add(path, key, status_of(word, VERDICTS))
        mutant.function = name.function
        if key in diffs:
            found.show(path, mutant, diffs[key], has_file_lines=False)
    found.report.survivors_only = not lists_killed
    if set(found.report.files) - set(paths.values()):
        found.report.notes.append(GUESSED_PATHS)
    return found.finish()


#: The CI/CD stats have a total, and a count for each verdict.
_STATS_KEYS = {word.replace(" ", "_"): status for word, (status, _) in VERDICTS.items()}
_CicdStats: Any = defstruct("_CicdStats", [("total", Count), *((key, Count, 0) for key in _STATS_KEYS)])


class _TestStats(Struct):
    tests_by_mangled_function_name: dict[str, list[str]] = {}


class _MetaFile(Struct):
    #: The code is None for a mutant that has not run.
    exit_code_by_key: dict[str, Any]
    durations_by_key: dict[str, Any] | None = None


def is_stats(document: dict[str, Any]) -> bool:
    return all(document.get(key) is not None for key in ("killed", "survived", "total", "no_tests"))


def read_stats(document: dict[str, Any]) -> Report:
    stats, counts = convert(document, _CicdStats), Counter[str]()
    for key, status in _STATS_KEYS.items():
        counts[status.value] += getattr(stats, key)
    total, report = stats.total, Report(tool=TOOL)
    if total < counts.total():
        check_count("mutants", total, counts.total())
    if rest := total - counts.total():
        counts[Status.PENDING.value] += rest
        report.notes.append(
            "Mutants that the stats give no status count as pending: unchecked, or caught by a type check."
        )
    report.unlisted = dict(+counts)
    return report


STATS = ("mutmut-stats.json", "mutmut-cicd-stats.json")

_EXIT_CODES: dict[str, list[float | None]] = {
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
        # This file is exported on request, so it may be older than the .meta files.
        stated, held = convert(parse_json(load(stats[STATS[1]])), _CicdStats).total, report.counts.total()
        if stated != held:
            report.notes.append(f"{STATS[1]} counts {stated:,} mutants, but the .meta files hold {held:,}.")
        is_whole = stated <= held
    report.scope = {} if is_whole else some_files(report.files)
    return report


def _tests(stats: Any) -> dict[str, list[str]]:
    by_function = convert(as_object(stats), _TestStats).tests_by_mangled_function_name
    return {function: sorted(tests) for function, tests in by_function.items()}


def _add_file(
    found: PartialReport, meta: Any, member: str, code: str | None, tests: dict[str, list[str]]
) -> str:
    """Returns the file's path, or nothing if it has no mutants."""
    given = convert(meta, _MetaFile)
    codes, seconds = given.exit_code_by_key, given.durations_by_key or {}
    for key, value in (*codes.items(), *seconds.items()):  # msgspec's error would not name the mutant
        if value is not None and type(value) not in (int, float):
            raise ValueError(f"{key[:200]!r} should be a number")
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
        word = _BY_EXIT_CODE.get(codes[key], "suspicious")
        mutant = found.add(path, key, VERDICTS[word])
        mutant.function, mutant.covered_by = name.function, tests.get(key.rpartition("__mutmut_")[0], [])
        taken = seconds.get(key) or 0
        if 0 < taken < 2_000_000:
            mutant.duration_ms = round(taken * 1000, 3)
        if is_exact:
            _locate(mutant, functions[name.mangled], name.mangled, lines)
        elif function := functions.get(name.mangled):
            diff = line_diff(function.original, function.mutants[name.mangled])
            if diff:
                found.show(path, mutant, diff, has_file_lines=False)
    if is_exact:
        found.file(path).source, found.file(path).partial = lines.text, False
    return path


def _path(member: str, name: MutantName) -> str:
    """Finds a module's path from its place in the folder, since its name omits `src/` and `__init__`."""
    for path in (name.path, name.path.removesuffix(".py") + "/__init__.py"):
        for candidate in (f"src/{path}", path):
            if f"/{member}".endswith(f"/{candidate}"):
                return candidate
    return ""


def _locate(mutant: Mutant, function: MutatedFunction, mangled: str, source: Lines) -> None:
    old, new = function.original.removesuffix("\n"), function.mutants[mangled].removesuffix("\n")
    head, tail = shared_tokens(old, new)
    mutant.start = source.position(function.offset + head)
    mutant.end = source.position(function.offset + len(old) - tail)
    mutant.replacement = new[head : len(new) - tail]
    learn(mutant, Lack.LINE, Lack.COLUMNS, Lack.REPLACEMENT)

"""mutmut 3's names and statuses, the text of its `results` and `show`, and its CI/CD stats."""

import re
from collections import Counter
from typing import Any, NamedTuple

from mutascope.report.fields import count
from mutascope.report.importers.hunks import Cursor, Diff, read_diff
from mutascope.report.importers.partial import PartialReport, Verdict, agree, verdict_of
from mutascope.report.model import Report, Status

TOOL = "mutmut 3"
VERDICTS: dict[str, Verdict] = {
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


class Name(NamedTuple):
    """`shop.cart.xǁCartǁadd__mutmut_2` is the second mutant of `Cart.add` in `shop.cart`."""

    module: str
    mangled: str
    function: str

    @property
    def path(self) -> str:
        return self.module.replace(".", "/") + ".py"


def parse_name(key: str) -> Name:
    module, _, mangled = key.rpartition(".")
    match = _MANGLED.fullmatch(mangled)
    if not module or not match:
        raise ValueError(f"{key[:200]!r} is not the name of a mutant")
    return Name(module, mangled, ".".join(filter(None, match.group(1, 2))))


def read_text(text: str) -> Report:
    cursor = Cursor(text)
    words: dict[str, str] = {}
    diffs: dict[str, Diff] = {}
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
        # `show` takes any choice of mutants, so only `results --all` tells the total.
        lists_killed |= word == "killed" and not is_shown
        if is_shown and (diff := read_diff(cursor)):
            diffs[key] = diff
        elif is_shown and cursor.at_end:
            raise cursor.fault("the last mutant has no diff, so the text is cut short")
    if not words:
        raise ValueError("it is cut short before its first result")
    return _report(words, diffs, lists_killed)


def _report(words: dict[str, str], diffs: dict[str, Diff], lists_killed: bool) -> Report:
    found = PartialReport(TOOL)
    paths = {parse_name(key).module: diff.path for key, diff in diffs.items()}
    for key, word in words.items():
        name = parse_name(key)
        path = paths.get(name.module, name.path)
        mutant = found.add(path, key, verdict_of(word, VERDICTS))
        mutant.function = name.function
        if key in diffs:
            found.show(path, mutant, diffs[key], has_file_lines=False)
    found.report.survivors_only = not lists_killed
    if set(found.report.files) - set(paths.values()):
        found.report.notes.append(GUESSED_PATHS)
    return found.finish()


def is_stats(document: dict[str, Any]) -> bool:
    return all(document.get(key) is not None for key in ("killed", "survived", "total", "no_tests"))


def read_stats(document: dict[str, Any]) -> Report:
    counts: Counter[str] = Counter()
    for word, (status, _) in VERDICTS.items():
        counts[status.value] += count(document, word.replace(" ", "_"), 0)
    total, report = count(document, "total"), Report(tool=TOOL)
    if total < counts.total():
        agree("mutants", total, counts.total())
    if rest := total - counts.total():
        counts[Status.PENDING.value] += rest
        report.notes.append(
            "Mutants that the stats give no status count as pending: unchecked, or caught by a type check."
        )
    report.unlisted = dict(+counts)
    return report

"""Reports of a change and of its base, made without running a test."""

from harness.reports import with_records
from mutascope.report.model import FileReport, Mutant, Position, Report, Status
from mutascope.report.sections.delta import Delta

MERGE_BASE = "b" * 40
_STATUSES = {
    "K": Status.KILLED,
    "S": Status.SURVIVED,
    "N": Status.NO_COVERAGE,
    "I": Status.IGNORED,
    "P": Status.PENDING,
    "E": Status.RUNTIME_ERROR,
    "C": Status.COMPILE_ERROR,
}


def file_of(text, prefix=""):
    """`a:K b:SK` has the lines `a = x + y` and `b = x + y`, with the mutants `a0`, `b0` and `b1`."""
    lines, mutants = [], []
    for number, (name, _, letters) in enumerate((word.partition(":") for word in text.split()), 1):
        lines.append(f"{prefix}{name} = x + y\n")
        start, end = (Position(number, len(prefix + name) + column) for column in (6, 7))
        mutants += [
            Mutant(f"{prefix}{name}{rank}", "arithmetic", start, end, "-*/"[rank], _STATUSES[letter])
            for rank, letter in enumerate(letters)
        ]
    return FileReport("".join(lines), mutants)


def whole(text="", **fields):
    fields = {"commit": MERGE_BASE, "tests": ["tests/test_a.py::test_a"], **fields}
    return with_records(Report({"a.py": file_of(text)} if text else {}, **fields))


def change(text="", lines=(), delta=None, **fields):
    """Makes the report of a `--since` run in which these lines of `a.py` have changed."""
    delta = {"lines": {"a.py": [(line, line) for line in lines]}, **(delta or {})}
    changes = Delta(MERGE_BASE, **delta)
    return whole(text, **{"commit": "c" * 40, "scope": {"since": "main"}, "changes": changes, **fields})

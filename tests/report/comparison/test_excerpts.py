"""Comparison where a report lacks the source."""

import copy

import pytest
from msgspec.structs import replace

from harness import ROOT
from harness.reports import make_report
from mutascope.formats.importers import read_any
from mutascope.report.comparison import compare
from mutascope.report.diff import hunk, marked_lines
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS, FileReport, Lack, Mutant, Position, Report, Status, total

SAMPLES = ROOT / "tests/samples"
TWINS = "def f(a):\n    a += 1\n    return a\n\n\ndef g(a, b):\n    a += 1\n    return b\n"


def counts(base, head):
    return {change: count for change, count in compare(base, head).counts.items() if count}


def as_hunks(text, keep=lambda mutant: True, **fields):
    report = make_report({"a.py": text}, [Status.SURVIVED], tool="other", **fields)
    file, source = report.files["a.py"], Lines(text)
    file.mutants = list(filter(keep, file.mutants))
    for mutant in file.mutants:
        rows = marked_lines(source, hunk(source, mutant.start, mutant.end, mutant.replacement))
        mutant.hunk, mutant.function, mutant.lacks = "".join(rows).rstrip("\n"), "", (Lack.COLUMNS,)
    file.source, file.partial = "", True
    return report


@pytest.mark.parametrize(
    "sample",
    [
        *(f"shop/mutmut2/{name}" for name in ("html", "junit.xml", "show-all.txt", ".mutmut-cache")),
        *(f"shop/cosmic-ray/{name}" for name in ("dump.jsonl", "report.xml")),
        *("shop/mutmut3/show.txt", "shop/pytest-gremlins/gremlins.json"),
    ],
)
def test_an_import_is_unchanged_by_new_ids_and_lines_and_a_kill_is_fixed(sample):
    base = read_any(SAMPLES / sample)
    head = copy.deepcopy(base)
    for _, mutant in head.mutants():
        mutant.id = f"{mutant.id}0"
        mutant.start, mutant.end = (
            Position(each.line + 3, each.column) for each in (mutant.start, mutant.end)
        )
    next(mutant for _, mutant in head.mutants() if mutant.status in SURVIVORS).status = Status.TIMEOUT
    unchanged = total(base.counts, SURVIVORS) - 1
    assert counts(base, head) == {"unchanged": unchanged, "fixed": 1}
    assert counts(head, base) == {"unchanged": unchanged, "regressed": 1}


@pytest.mark.parametrize(
    ("one", "other", "survivors"),
    [
        ("mutmut2/html", "mutmut2/junit.xml", 18),
        ("mutmut3/mutants", "mutmut3/show.txt", 23),
        ("cosmic-ray/dump.jsonl", "cosmic-ray/report.xml", 61),
    ],
)
def test_one_run_in_two_formats_is_unchanged(one, other, survivors):
    reports = [read_any(SAMPLES / "shop" / name) for name in (one, other)]
    assert counts(*reports) == counts(*reversed(reports)) == {"unchanged": survivors}


def test_mutants_known_only_by_number_are_unknown():
    listing, whole = (read_any(SAMPLES / "shop/mutmut3" / name) for name in ("results-all.txt", "mutants"))
    assert counts(listing, whole) == counts(listing, copy.deepcopy(listing)) == {"unknown": 46}
    assert counts(listing, listing) == {"unchanged": 23}


def test_a_kill_that_shows_only_its_line_is_fixed():
    base = read_any(SAMPLES / "shop/mutmut2/junit.xml")
    head = copy.deepcopy(base)
    mutant = next(mutant for _, mutant in head.mutants() if mutant.status in SURVIVORS)
    mutant.status, mutant.hunk = (
        Status.KILLED,
        next(f" {row[1:]}" for row in mutant.hunk.split("\n") if row[:1] == "-"),
    )
    assert counts(base, head) == {"unchanged": 17, "fixed": 1}


def test_a_twin_in_another_function_is_another_mutant():
    first, second = (
        as_hunks(TWINS, lambda m, line=line: m.start.line == line, survivors_only=True) for line in (2, 7)
    )
    assert counts(first, second).keys() == {"unknown"}
    whole = make_report({"a.py": TWINS}, [Status.KILLED])
    (file,) = compare(second, whole).files
    assert {(entry.change, entry.head.start.line) for entry in file.entries} == {("fixed", 7)}


def test_hunks_follow_reformatting_a_rename_and_new_code():
    text = "def f(a, b):\n    return g(a + b, scale=2, name='x')\n"
    wrapped = 'def f(a, b):\n    return g(\n        a + b,\n        scale=2,\n        name="x",\n    )\n'
    base, head = as_hunks(text), as_hunks(wrapped + "\n\n\n\ndef h():\n    e = c * d\n")
    head = replace(head, files={"b.py": head.files["a.py"]})
    assert counts(base, head) == {"unchanged": base.counts.total(), "new": 1}


def described(edits, path="a.py", lacks=(Lack.COLUMNS,)):
    """Makes a mutant from a description of an edit to a line. A capital letter makes it a survivor."""
    mutants = [
        Mutant(
            "",
            "n",
            Position(n, 1),
            Position(n, 1),
            edit.lower(),
            Status.SURVIVED if edit.isupper() else Status.KILLED,
            lacks=lacks,
        )
        for n, edit in enumerate(edits, 1)
    ]
    return Report({path: FileReport("", mutants, partial=True)})


def test_without_any_code_only_a_certain_place_in_the_order_counts():
    assert counts(described("AbBbC"), described("AbbC")) == {"unchanged": 2, "unknown": 1}
    assert counts(described("AbCd"), described("aXbCd")) == {"fixed": 1, "new": 1, "unchanged": 1}
    assert counts(described("AbCd"), described("AbCd", "renamed.py")) == {"unchanged": 2}
    assert counts(described("A", lacks=()), described("b", lacks=())) == {"unknown": 1}


def test_a_line_that_was_only_wrapped_is_not_new():
    base = read_any(SAMPLES / "shop/mutmut2/.mutmut-cache")
    head = copy.deepcopy(base)
    for _, mutant in head.mutants():
        mutant.hunk = mutant.hunk.replace("return ", "")
    assert counts(base, head).keys() == {"unchanged", "unknown"}

import json

import pytest

from formats.importers.samples import SHARED, by_id, document, needs_shared, stryker_mutant, stryker_report
from mutascope.errors import BadInput, TooLarge
from mutascope.formats.importers import normalise, read_any
from mutascope.report.model import Lack

ONE = {"a.py": [stryker_mutant()]}


@needs_shared
def test_public_reports_have_their_counts(read):
    renamed = {"BuildError": "CompileError", "Skipped": "Ignored"}
    for name, expected in json.loads((SHARED / "public/expected.json").read_text()).items():
        report = read_any(SHARED / "public" / name)
        assert report.counts == {renamed.get(status, status): n for status, n in expected["counts"].items()}
        assert (len(report.files), len(by_id(report))) == (expected["files"], expected["total"])
        assert read(document(report)) == report


@needs_shared
def test_valid_examples_of_the_schema_are_read():
    for path in (SHARED / "public/stryker-schema/valid").iterdir():
        listed = sum(len(file["mutants"]) for file in json.loads(path.read_text())["files"].values())
        assert read_any(path).counts.total() == listed


def test_bare_score_is_a_report(read):
    report = read({"mutationScore": 61.5})
    assert (report.score, report.survivors_only, report.counts) == (61.5, True, {})


def test_test_ids_become_names(read):
    tests = {"/p/t.js": {"tests": [{"id": "0", "name": "adds"}, {"id": "1", "name": "adds"}]}}
    files = {"a.js": [stryker_mutant(coveredBy=[0, "1", "other"])]}
    report = read(stryker_report(files, testFiles=tests, projectRoot="/p"))
    assert by_id(report)["1"].covered_by == ["t.js::adds", "t.js::adds (1)", "other"]


def test_tests_mentioned_too_often_are_left_out(read, monkeypatch):
    monkeypatch.setattr(normalise, "MAX_BYTES", 100)
    report = read(stryker_report({"a.js": [stryker_mutant(coveredBy=["t"] * 50, killedBy=["t"])]}))
    assert (by_id(report)["1"].covered_by, by_id(report)["1"].killed_by) == ([], ["t"])
    assert "coveredBy" in report.notes[0]


def test_missing_replacement_is_not_a_deletion(read):
    report = read(stryker_report({"a.py": [stryker_mutant(replacement=None)]}))
    assert by_id(report)["1"].lacks == (Lack.REPLACEMENT,)
    assert "replacement" not in document(report)["files"]["a.py"]["mutants"][0]


def test_column_past_the_line_makes_the_file_partial(read):
    file = read(stryker_report({"a.py": [stryker_mutant(), stryker_mutant("2", columns=(5, 99))]})).files[
        "a.py"
    ]
    assert file.partial
    assert [(each.hunk, each.lacks) for each in file.mutants] == [
        ("-x = 1\n+x = 2", ()),
        (" x = 1", (Lack.COLUMNS,)),
    ]


def test_partial_mark_alone_allows_any_location(read):
    content = stryker_report({"a.py": [stryker_mutant(line=90)]})
    content["files"]["a.py"]["mutascope"] = {"partial": True}
    assert read(content).files["a.py"].partial


def test_ids_that_repeat_across_files_are_qualified(read):
    ids = by_id(
        read(stryker_report({"a.py": [stryker_mutant(), stryker_mutant(2)], "b.py": [stryker_mutant()]}))
    )
    assert len(ids) == 3
    assert "2" in ids


@pytest.mark.parametrize(
    ("paths", "root", "expected"),
    [
        (["./a//b.py", "c\\d.py"], None, ["a/b.py", "c/d.py"]),
        (["/w/p/x/y/a.py"], "/w/p/", ["x/y/a.py"]),
        (["c:\\W\\x\\y\\a.cs"], "C:\\w", ["x/y/a.cs"]),
        (["/w/p/shop/a.py", "/w/p/shop/sub/b.py"], None, ["shop/a.py", "shop/sub/b.py"]),
        (["/w/p/src/shop/a.py"], "/elsewhere", ["src/shop/a.py"]),
        (["/usr/src/app/shop/a.py"], None, ["shop/a.py"]),
        (["/home/runner/work/p/p/x/y/a.py"], None, ["x/y/a.py"]),
    ],
)
def test_paths_become_relative(read, paths, root, expected):
    assert list(read(stryker_report({path: [] for path in paths}, projectRoot=root)).files) == expected


def test_nul_and_lone_surrogates_in_texts_are_kept(read):
    odd = "\0\ud800"
    report = read(stryker_report({"a.py": [stryker_mutant(odd, replacement=odd)]}, source=f"x = 1{odd}"))
    assert by_id(report)["\\x00\\ud800"].replacement == odd
    assert read(document(report)) == report


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (stryker_report({"a/../b.py": []}), "has '..'"),
        (stryker_report({"a\0.py": []}), "control character"),
        (stryker_report({"a\ud800.py": []}), "not valid Unicode"),
        (stryker_report({"é" * 513: []}), "longer than 1,024 bytes"),
        (stryker_report({"./": []}), "names no file"),
        (stryker_report({"a.py": [], "./a.py": []}), "twice"),
        (json.dumps(stryker_report(ONE | {"b.py": []})).replace("b.py", "a.py"), "appears twice"),
        (
            json.dumps(stryker_report(ONE | {"b.py": []}, pad=" " * 2**22)).replace("b.py", "a.py"),
            "appears twice",
        ),
        (stryker_report({"a.py": [stryker_mutant(), stryker_mutant(1)]}), "have the id '1'"),
        (stryker_report({"a.py": [stryker_mutant(columns=(5, 4))]}), "impossible"),
        (stryker_report({"a.py": [stryker_mutant(line=2**31)]}), "impossible"),
        (stryker_report({"a.py": [stryker_mutant(line=3)]}), "past the end"),
        (stryker_report({"a.py": [stryker_mutant(duration=float("nan"))]}), "out of range"),
        (stryker_report({"a.py": [stryker_mutant(status="Zombie")]}), "'Zombie' is not a known status"),
        (stryker_report(ONE, schemaVersion="3"), "reads 1 and 2"),
        ({"mutationScore": 101}, "not a percentage"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_contradiction_is_named(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_counted_mutants_are_limited_too(read):
    with pytest.raises(TooLarge, match="5,000,000 mutants"):
        read(stryker_report({}, mutascope={"counts": {"Killed": 5_000_001}}))

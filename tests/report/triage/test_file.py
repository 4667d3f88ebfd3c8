"""Reading and writing `mutascope-triage.json`."""

import json
import re

import pytest

from harness import ROOT
from mutascope.errors import BadInput
from mutascope.report.triage import file
from mutascope.report.triage.marks import Mark


def mark(number=1, **fields):
    said = {"note": "Größe ε", "by": "Zoë", "at": "2026-01-02T03:04:05Z", "line": number, **fields}
    return Mark("a.py", f"{0:016x}.{number:016x}", "equivalent", mutant=f"m{number}")._replace(**said)


def document(*entries, **top):
    return json.dumps({"version": 1, "marks": [mark()._asdict() | each for each in entries], **top}).encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_marks_read_back_in_any_encoding(encoding):
    text = file.dump([mark(2), mark(1)]).decode()
    assert file.parse(text.replace("\n", "\r\n").encode(encoding), "f") == [mark(1), mark(2)]


def test_no_file_and_an_empty_one_have_no_marks(tmp_path):
    assert file.read(tmp_path) == file.parse(b" \r\n", "f") == file.parse(file.dump([]), "f") == []


def test_the_example_in_the_docs_is_as_we_write_it():
    [example] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/triage.md").read_text(), re.DOTALL)[:1]
    assert file.dump(file.parse(example.encode(), "f")).decode() == example


def test_times_become_utc_and_the_later_of_two_entries_counts():
    late, early = {"at": "2026-01-02T01:00:00-05:00", "note": "a\0\n\ud800"}, {"at": "2026-01-02 05:00"}
    for entries in ((late, early), (early, late)):
        assert file.parse(document(*entries), "f") == [mark(at="2026-01-02T06:00:00Z", note="a\\x00 \\ud800")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"{\n<<<<<<< HEAD\n", "conflict marker at line 2"),
        (b'{"version": 1,\n"marks": [', "cut short at line 2"),
        (b"\n\xe9", "line 2: not UTF-8"),
        (b"[]", "should be an object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"marks": []}', "'version' is missing"),
        (b'{"version": 2}', "has version 2"),
        (b'{"version": 1, "marks": [3]}', "entry 1: it should be an object"),
        (document({}, {"state": "wontfix"}), "entry 2 (for 'a.py'): 'state' is 'wontfix'"),
        (document({"notes": "x"}), "'notes' is not one of the fields"),
        (document({"path": ""}), "'path' is missing"),
        (document({"anchor": "abc"}), "'anchor' is not one"),
        (document({"line": 2**31}), "'line' is out of range"),
        (document({"at": "01/02/2026"}), "'at' is '01/02/2026'"),
        (document({"at": "0001-01-01T00:00+05:00"}), "not a time"),
        (document({"note": "x" * 2001}), "'note' is longer than 2,000"),
        (document({"by": ["x"]}), "'by' should be text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(data, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        file.parse(data, "f")


@pytest.mark.parametrize(("limit", "value"), [("MAX_MARKS", 1), ("MAX_BYTES", 300)])
def test_a_file_past_a_limit_is_not_written(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(file, limit, value)
    file.write(tmp_path, [mark()])
    with pytest.raises(BadInput, match=r"more than|larger than"):
        file.write(tmp_path, [mark(1), mark(2)])
    assert file.read(tmp_path) == [mark()]


def test_keeping_both_sides_of_a_merge_keeps_all_marks(project):
    (project.root / ".gitattributes").write_text(f"{file.NAME} merge=union\n")
    file.write(project.root, [mark(1), mark(9)])
    project.commit()
    for branch, number in (("one", 4), ("other", 5)):
        project.git("checkout", "-qb", branch, "main")
        file.write(project.root, [mark(1), mark(number), mark(9)])
        project.commit()
    project.git("merge", "-q", "--no-edit", "one")
    assert sorted(each.line for each in file.read(project.root)) == [1, 4, 5, 9]

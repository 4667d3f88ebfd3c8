"""What holds for every format: the right counts, however the file was saved, and no crash when damaged."""

import contextlib
import json
import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.importers.samples import SHARED, SHOP, document, needs_shared
from harness.documents import put_somewhere
from mutascope.errors import BadInput
from mutascope.formats.importers import read_any
from mutascope.report.decoder import from_json
from mutascope.report.model import Lack

MUTMUT2 = {"Killed": 17, "Survived": 18, "Timeout": 2}
MUTMUT3 = {"Killed": 26, "Survived": 18, "Timeout": 2, "NoCoverage": 5}
COUNTS = {
    "mutmut2/.mutmut-cache": MUTMUT2,
    "mutmut2/junit.xml": MUTMUT2,
    "mutmut2/html": MUTMUT2,
    "mutmut2/html/index.html": {"Killed": 17, "Survived": 18, "Pending": 2},
    "mutmut2/html/shop/stock.py.html": {"Killed": 7, "Survived": 10, "Timeout": 2},
    "mutmut2/results.txt": {"Survived": 18, "Timeout": 2},
    "mutmut2/show-all.txt": {"Survived": 18, "Timeout": 2},
    "mutmut3/mutants": MUTMUT3,
    "mutmut3/mutants/mutmut-cicd-stats.json": MUTMUT3,
    "mutmut3/mutants/shop/cart.py.meta": {"Killed": 11, "Survived": 13},
    "mutmut3/results-all.txt": MUTMUT3,
    "mutmut3/results.txt": {"Survived": 18, "Timeout": 2, "NoCoverage": 5},
    "mutmut3/show.txt": {"Survived": 18, "Timeout": 2, "NoCoverage": 5},
    "cosmic-ray/dump.jsonl": {"Killed": 71, "Survived": 61, "Timeout": 5},
    "cosmic-ray/session.sqlite": {"Killed": 71, "Survived": 61, "Timeout": 5},
    "cosmic-ray/report.xml": {"Killed": 76, "Survived": 61},
    "cosmic-ray/report.txt": {"Killed": 76, "Survived": 61},
    "pytest-gremlins/gremlins.json": {"Killed": 17, "Survived": 14},
    "pytest-gremlins/all-errors.json": {"RuntimeError": 31},
    "pytest/junit.xml": {},
    "coverage/coverage.xml": {},
    "coverage/coverage.json": {},
}
FILES = [name for name in COUNTS if (SHOP / name).is_file()]
TEXTS = [name for name in FILES if not name.endswith(("cache", "sqlite"))]
SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "titled": lambda text: f"Last night's run\n[me@box shop]$ cat results\n{text}",
    "coloured": lambda text: "".join(f"\x1b[32m{line}\x1b[0m\n" for line in text.split("\n")),
    "stripped": lambda text: "\n".join(line.rstrip() for line in text.strip().split("\n")),
    "fenced": lambda text: f"```\n{text}\n```\n",
}


@pytest.mark.parametrize("name", COUNTS)
def test_sample_has_its_counts_and_reads_back(read, name):
    report = read_any(SHOP / name)
    assert report.counts == COUNTS[name]
    assert report.tool
    assert report.complete == ("Pending" not in COUNTS[name])
    assert report.survivors_only == name.endswith(("results.txt", "show-all.txt", "show.txt"))
    assert from_json(document(report)) == read(document(report)) == report


@pytest.mark.parametrize("name", [name for name in COUNTS if COUNTS[name]])
def test_sample_says_nothing_that_the_project_contradicts(name):
    for path, file in read_any(SHOP / name).files.items():
        real = (SHOP / "project" / path).read_text("utf-8").split("\n")
        assert all(line in ("", real[index]) for index, line in enumerate(file.source.splitlines()))
        assert file.mutants == sorted(file.mutants, key=lambda mutant: mutant.start)
        for mutant in file.mutants:
            removed = [row[1:] for row in mutant.hunk.split("\n") if row.startswith("-")]
            assert Lack.LINE in mutant.lacks or not removed or removed[0] == real[mutant.start.line - 1]


@needs_shared
def test_imports_follow_strykers_schema():
    schema = json.loads((SHARED / "public/stryker-schema/mutation-testing-report-schema.json").read_text())
    for name in COUNTS:
        jsonschema.Draft7Validator(schema).validate(document(read_any(SHOP / name)))


@pytest.mark.parametrize("name", TEXTS)
def test_text_reads_the_same_however_it_is_saved(read, name):
    text = (SHOP / name).read_text("utf-8")
    clean = read(text)
    for way, save in SAVED.items():
        assert read(save(text)) == clean, way


@pytest.mark.parametrize("name", FILES)
def test_cut_file_is_refused_or_a_true_part(read, name):
    data = (SHOP / name).read_bytes()
    whole = read(data)
    # These have no closing mark or total, so a cut between two entries cannot be seen.
    is_open_ended = name.endswith((".jsonl", ".txt")) and name != "cosmic-ray/report.txt"
    refused = 0
    for size in range(0, len(data), len(data) // 23):
        try:
            part = read(data[:size])
        except BadInput:
            refused += 1
        else:
            assert part == whole or (is_open_ended and part.counts <= whole.counts)
    assert refused >= 15


@settings(max_examples=400)
@given(st.sampled_from(FILES), st.data())
def test_garbled_file_is_refused_or_a_valid_report(read, name, data):
    content = bytearray((SHOP / name).read_bytes())
    junk = st.binary(max_size=3) | st.sampled_from(
        [b"\n", b"-", b"0", b"9999999999", b"../", b"\\ud800", b"<"]
    )
    for _ in range(data.draw(st.integers(1, 3))):
        start, piece = data.draw(st.integers(0, len(content))), data.draw(junk)
        content[start : start + data.draw(st.sampled_from([len(piece), 0, 40]))] = piece
    with contextlib.suppress(BadInput):
        report = read(bytes(content))
        assert from_json(document(report)) == report


@settings(max_examples=300)
@given(
    st.sampled_from([name for name in FILES if name.endswith((".json", ".jsonl", ".meta"))]),
    st.sampled_from([None, -1, 0, 2**31 - 1, 2**40, 1e400, "", "\0\ud800", [], [[]], {}, {"a": 1}, True]),
    st.data(),
)
def test_wrong_json_value_is_refused_or_harmless(read, name, value, data):
    text = (SHOP / name).read_text("utf-8")
    top = json.loads(text.partition("\n")[0] if name.endswith("l") else text)
    put_somewhere(top, value, data)
    with contextlib.suppress(BadInput):
        report = read(top)
        assert from_json(document(report)) == report


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("mutmut2/results.txt", "33-37", "33-36", "counts 18 mutants under 'Survived', but holds 17"),
        ("mutmut2/results.txt", "24-25", "1-2", "mutant 1 comes a second time"),
        ("mutmut2/results.txt", "33-37", "33-999999999", "more than 250,000 ids"),
        ("mutmut2/show-all.txt", "+        boxes = 1\n", "", "does not have the lines"),
        ("mutmut2/junit.xml", 'tests="37"', 'tests="38"', "counts 38 mutants"),
        ("mutmut2/html/index.html", "out of 37", "out of 36", "counts 36 mutants"),
        ("mutmut2/html/shop/stock.py.html", "out of 19", "out of 18", "counts 18 mutants"),
        ("mutmut3/results.txt", ": timeout", ": time", "'time' is not a known status"),
        ("mutmut3/results.txt", "_1: survived", "_2: timeout", "second status"),
        ("mutmut3/mutants/mutmut-cicd-stats.json", "51", "50", "counts 50 mutants"),
        ("cosmic-ray/report.xml", 'failures="76"', 'failures="77"', "totals do not fit"),
        ("cosmic-ray/report.txt", "mutants: 61", "mutants: 60", "counts 60 survivors"),
        ("cosmic-ray/dump.jsonl", '[{"job_id"', "", "first entry is cut"),
        ("pytest-gremlins/gremlins.json", '"zapped": 17', '"zapped": 18', "counts 18 mutants as zapped"),
        ("pytest/junit.xml", 'failures="0"', 'failures="1"', "counts 1 <failure>"),
        ("coverage/coverage.xml", 'hits="0"', 'hits="1"', "counts 28 covered lines"),
        ("coverage/coverage.json", '"covered_lines": 28', '"covered_lines": 29', "counts 29 covered lines"),
    ],
)
def test_contradiction_is_named(read, name, old, new, message):
    with pytest.raises(BadInput, match=message):
        read((SHOP / name).read_text("utf-8").replace(old, new, 1))


def test_mutant_without_an_id_is_refused(read):
    entry = json.loads((SHOP / "cosmic-ray/dump.jsonl").read_text("utf-8").partition("\n")[0])
    entry[0]["job_id"] = ""
    with pytest.raises(BadInput, match="has no id"):
        read(entry)


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("pytest-gremlins/gremlins.json", "line_number", "in results[0], 'line_number' should be a whole"),
        ("coverage/coverage.json", "covered_lines", "summary, 'covered_lines' should be a whole"),
        ("mutmut3/mutants/mutmut-cicd-stats.json", "killed", "'killed' should be a whole"),
        ("cosmic-ray/dump.jsonl", "start_pos", "'start_pos' should be a list"),
    ],
)
def test_a_field_of_the_wrong_type_is_named(read, name, key, message):
    text = re.sub(rf'"{key}": (\d+|\[.*?\])', f'"{key}": "x"', (SHOP / name).read_text(), count=1)
    with pytest.raises(BadInput, match=re.escape(message)):
        read(text)

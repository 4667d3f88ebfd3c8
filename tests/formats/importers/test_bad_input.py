import contextlib
import gzip
import io
import shutil
import sqlite3
import tarfile
import zipfile
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats.importers.samples import SHOP
from harness.work import growth
from mutascope.errors import BadInput, TooLarge
from mutascope.formats.importers import gunzip, read_any
from mutascope.formats.importers.common import limits

SCORE = b'{"mutationScore": 50}'


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize(
    ("top", "name"), [("mutmut3", "mutants"), ("mutmut3/mutants", "."), ("mutmut2", "html")]
)
def test_archive_reads_like_its_folder(read, tmp_path, kind, top, name):
    with open(shutil.make_archive(tmp_path / "a", kind, SHOP / top, name), "rb") as archive:
        assert read(archive.read()) == read_any(SHOP / top / name)


def test_one_report_is_found_among_other_files(read):
    members = {
        "README": b"Hello",
        "logo.png": b"\x89PNG",
        "a.html": b"<!DOCTYPE html>",
        "r.gz": gzip.compress(SCORE),
    }
    assert read(zipped(members)).score == 50


def test_links_are_not_followed(read, tmp_path):
    (tmp_path / "link").symlink_to(SHOP / "pytest/junit.xml")
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.add(tmp_path / "link", "link")
    for attempt in (lambda: read(data.getvalue()), lambda: read_any(tmp_path)):
        with pytest.raises(BadInput, match="holds no report"):
            attempt()


CASES = {
    "is empty": b" \n",
    "'mutascope' should be an object": b'{"mutascope": [], "files": {}}',
    "'a.x_f__mutmut_1' should be a number": b'{"exit_code_by_key": {"a.x_f__mutmut_1": ""}}',
    "format is not known": b"Hello",
    "JSON of an unknown format": b'{"a": 1}',
    "XML of an unknown format": b"<a/>",
    "not UTF-8": b"caf\xe9",
    "nested too deeply": b"[" * 100_000,
    "is nested too deeply": b"<a>" * 100_000,
    "little but brackets": b'{"files": [' + b"{}," * 1_100_000 + b"{}]}",
    "nearly all empty": b"Mutant 1" + b"\n" * 5_000_000,
    "declares XML entities": b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>',
    "entities or attributes": b'<!DOCTYPE a [<!ATTLIST a b CDATA "c">]><testsuite/>',
    "has '..'": zipped({"../a.json": SCORE}),
    "several reports": zipped({"a": SCORE, "b": SCORE}),
    "archives are nested": zipped({"a": zipped({"a": zipped({"a": zipped({"a": zipped({"a": SCORE})})})})}),
    "ends too early": tarred({"a": SCORE, "b": SCORE})[:1024],
    "cut short or damaged": gzip.compress(SCORE)[:-4],
}


@pytest.mark.parametrize("message", CASES)
def test_bad_input_is_refused_by_its_cause(read, message):
    with pytest.raises(BadInput, match=message):
        read(CASES[message])


def test_plain_doctype_is_fine(read):
    text = (SHOP / "coverage/coverage.xml").read_text()
    assert read(text.replace("?>", "?><!DOCTYPE coverage SYSTEM 'coverage-04.dtd'>")) == read(text)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"Cannot read .*nothing: No such file"):
        read_any(tmp_path / "nothing")


def test_gunzip_unpacks_but_stops_at_a_bomb(tmp_path):
    source, target = tmp_path / "a", tmp_path / "b"
    source.write_bytes(gzip.compress(SCORE))
    gunzip(source, target, "It")
    assert target.read_bytes() == SCORE
    source.write_bytes(gzip.compress(bytes(2**20)) * 900)
    with pytest.raises(TooLarge, match=r"It is too large: .* 500 times"):
        gunzip(source, target, "It")
    assert target.stat().st_size < 200 * 2**20
    source.write_bytes(SCORE)
    with pytest.raises(BadInput, match="It is not readable gzip"):
        gunzip(source, target, "It")


@pytest.mark.parametrize(
    ("start", "period", "message"),
    [
        (b"", 4000, "format is not known"),
        (b'{"a": "', 200, "JSON of an unknown format"),
        (b"<a>", 200, "XML of an unknown format"),
        (b'{"files": "', 4000, "more than 200 times"),
    ],
)
def test_packed_junk_is_refused_from_its_start(tmp_path, start, period, message):
    random = Random(1)
    junk = b"".join(
        random.choice((b"b", b"c")) + b"a" * random.randrange(period) for _ in range(2**21 // period)
    )
    (source := tmp_path / "a").write_bytes(gzip.compress(start) + gzip.compress(junk) * 500)
    with pytest.raises(BadInput, match=message):
        gunzip(source, tmp_path / "b", "It")
    assert (tmp_path / "b").stat().st_size < 32 * 2**20


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_BYTES", "unpacks to more"), ("MAX_MEMBERS", "30 files")]
)
def test_limits_hold_over_all_members(read, monkeypatch, pack, limit, message):
    monkeypatch.setattr(limits, limit, 30)
    with pytest.raises(TooLarge, match=message):
        read(pack({str(number): b"x" for number in range(31)}))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE VIEW v AS SELECT 1", "a view"),
        ("CREATE TRIGGER t AFTER INSERT ON Line BEGIN SELECT 1; END", "a trigger"),
        ("ALTER TABLE Line ADD c AS (zeroblob(99))", "computed column"),
        (f"ALTER TABLE Line ADD c DEFAULT '{'x' * 20_000}'", "more data than it holds"),
        ("DELETE FROM Line WHERE id = 3", "a line that the cache does not have"),
        ("UPDATE Line SET line_number = 'x'", "should be a whole number"),
        ("DROP TABLE Mutant", "neither"),
    ],
    ids=lambda text: text[:24],
)
def test_odd_database_is_refused(read, tmp_path, script, message):
    path = shutil.copyfile(SHOP / "mutmut2/.mutmut-cache", tmp_path / "cache")
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    with pytest.raises(BadInput, match=message):
        read(path.read_bytes())


def test_long_lines_take_linear_work(tmp_path):
    setup = f"""
import contextlib, pathlib
from mutascope.errors import BadInput
from mutascope.formats.importers import read_any

def read(text):
    (path := pathlib.Path({str(tmp_path)!r}, "input")).write_text(text)
    with contextlib.suppress(BadInput):
        read_any(path)
"""
    starts = "", "Survived (1)\n", "Survived\nMutant 1\n", "a.x_f__mutmut_1: killed\n", "[job-id] 1\n"
    pieces = " ", "<", "1", "---- ", "(1", "a.x_", "__mutmut_1", "<h1>"
    cases = [(start, piece, "!") for start in starts for piece in pieces]
    for title in ("a.py", "Mutation testing report"):
        page = f"<head><h1>{title}</h1>Killed 1 out of 1 mutants</h1>"
        cases += [
            (page, piece, "</html>") for piece in (" ", "<", "<!--", "<style", "<pre>--- ", "<tr", "<td>")
        ]
    statements = [f"read({start!r} + {piece!r} * size + {end!r})" for start, piece, end in cases]
    factors = growth(setup, statements, 5000)
    assert max(factors.values()) < 5, {code: factor for code, factor in factors.items() if factor >= 5}


@given(st.sampled_from([zipped, tarred]), st.data())
def test_garbled_archive_is_refused_or_right(read, pack, data):
    content = bytearray(pack({"a.json": SCORE})[:1536])
    content[data.draw(st.integers(0, min(511, len(content) - 1)))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(BadInput):
        assert read(bytes(content)).score == 50

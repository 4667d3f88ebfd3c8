from pathlib import Path

import pytest

from formats.importers.samples import BANK, SHOP, by_id
from mutascope.formats.importers import read_any
from mutascope.report.model import Coverage, Lack


def test_junit_gives_pytest_ids_and_each_tests_worst_outcome():
    report = read_any(BANK / "pytest/junit.xml")
    outcomes = {result.name: result.outcome for result in report.test_results}
    assert (report.is_attachment, len(outcomes)) == (True, 13)
    assert outcomes.items() >= {
        ("test_y.py", "error"),
        ("test_x.py::test_both", "failed"),
        ("test_x.py::test_xf", "skipped"),
        ("test_x.py::test_p[a.b]", "passed"),
        ("test_x.py::TestA::test_u", "failed"),
    }


def test_junit_of_another_runner_gets_no_python_path(read):
    report = read(
        '<testsuite name="s"><testcase classname="org.CartTest" name="adds" time="NaN"/></testsuite>'
    )
    assert report.test_results == [("org.CartTest::adds", "passed", None, "")]


def test_coverage_is_the_same_in_both_formats():
    xml, json = (read_any(SHOP / f"coverage/coverage.{suffix}") for suffix in ("xml", "json"))
    assert xml.coverage == json.coverage
    assert xml.coverage["shop/stock.py"] == Coverage(
        [4, 5, 6, 7, 8, 11, 12, 14, 17, 18, 24], [13, 25, 26], 4, 3
    )
    assert (xml.started, json.started) == ("2026-12-25T04:13:35+00:00", "")


@pytest.mark.parametrize(
    ("source", "root", "expected"),
    [
        ("/p/shop", None, "shop/cart.py"),
        ("/p/src/shop", None, "src/shop/cart.py"),
        ("/p/a/b", Path("/p"), "a/b/cart.py"),
    ],
)
def test_coverage_of_a_package_keeps_its_folder(read, source, root, expected):
    text = (SHOP / "coverage/coverage.xml").read_text().replace("/tmp/project", source).replace('"shop/', '"')
    assert expected in read(text, root=root).coverage


def test_gremlins_give_a_line_and_words_for_the_edit():
    path = SHOP / "pytest-gremlins/gremlins.json"
    mutant = by_id(read_any(path))["cart_5f8e_g002"]
    assert (mutant.start.line, mutant.operator, mutant.description) == (12, "comparison", "<= to >")
    assert (mutant.lacks, mutant.killed_by, mutant.hunk) == ((Lack.COLUMNS, Lack.REPLACEMENT), [], "")
    assert list(read_any(path, root=Path("/tmp/project/shop")).files) == ["cart.py", "stock.py"]

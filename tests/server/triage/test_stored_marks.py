"""Marks on a file with newer syntax, stored by releases whose anchors depended on the Python version."""

import json

import pytest
from sqlalchemy import text

from harness.server.sites import bearer
from mutascope.mutate.generate import generate
from mutascope.report.model import FileReport, Report, Status
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import Mark, blank_marks, match_report
from mutascope.syntax.source import SourceFile
from mutascope_server.db.database import connect, open_database
from mutascope_server.db.migrations import upgrade

SOURCE = """\
type Pair[T] = tuple[T, T]


def label[T: dict = dict](row, width=8):
    try:
        return t"{row["name"]:>{width + 1}}", f"{"\\n".join(row)=}"
    except KeyError, TypeError:
        return None
"""
#: The mutant that turns `width + 1` into `width - 1`, and its anchor by the Python that made the mark.
ID = "9af2e1a7e606"
ANCHORS = {"3.11": "76051a14e58f211d.152b4fbdb7f477e4", "3.14": "b7caecf15ec03589.5d4cf4ef33665611"}


def report_of(source):
    mutants = [each.mutant for each in generate(SourceFile("a.py", source), newer=lambda _: "")]
    for mutant in mutants:
        mutant.status = Status.SURVIVED
    return Report({"a.py": FileReport(source, mutants)})


def mark(version):
    return Mark(
        "a.py", ANCHORS[version], "equivalent", at="2026-01-02T03:04:05Z", mutant=ID, function="label"
    )


def states(source, version):
    return {id: each.state for id, each in match_report(report_of(source), [mark(version)]).items()}


@pytest.mark.parametrize("version", ANCHORS)
def test_a_stored_mark_holds_until_its_code_changes(version):
    assert states(SOURCE, version) == {ID: "equivalent"}
    for old, new in [("= dict]", "= list]"), ('"name"', '"title"'), ("TypeError", "OSError")]:
        assert ID not in {
            id for id, it in states(SOURCE.replace(old, new), version).items() if it != "lapsed"
        }


def test_a_new_mark_is_tied_to_its_function_on_every_python():
    file = report_of(f"import os\n{SOURCE}").files["a.py"]
    (made,) = blank_marks("a.py", file, [each for each in file.mutants if each.id == ID], is_ours=True)
    assert made.anchor == ANCHORS["3.14"]


@pytest.mark.parametrize("version", ANCHORS)
def test_the_server_honours_a_stored_mark(api, version):
    api.upload(report_of(SOURCE))
    content = triage_file.dump([mark(version)])
    api.client.post("/api/v1/projects/demo/triage", headers=bearer(api.token), content=content)
    with api.engine.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM anchored")) == 1
    assert [(each["id"], each["lapsed"]) for each in api.get("/runs/1/triage")["items"]] == [(ID, False)]


def test_anchors_that_an_earlier_server_kept_are_dropped(url):
    old = connect(url)
    with old.begin() as connection:
        upgrade(connection, "008")
        kept = {"anchors": json.dumps({ID: ANCHORS["3.11"]})}
        connection.execute(text("INSERT INTO anchored VALUES ('digest', :anchors, '{}')"), kept)
    old.dispose()
    engine = open_database(url)
    with engine.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM anchored")) == 0
    engine.dispose()

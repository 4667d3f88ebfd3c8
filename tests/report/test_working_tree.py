"""The report's field `uncommitted`."""

import pytest

from mutascope.engine.project.catalogue import new_report
from mutascope.report.decoder import from_json
from mutascope.report.document import to_json, write_report
from mutascope.report.model import Report
from mutascope.settings import Settings

FILES = {".gitignore": "*.log\n", "lib/a.py": "x = 1\n", "other/b.py": "y = 2\n"}


def is_uncommitted(folder, **settings):
    return new_report(Settings(folder, **settings)).uncommitted


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("lib/a.py", "x = 2\n", True),
        ("lib/new folder/data.csv", "1\n", True),
        ("lib/a.py", "x = 1\n", False),
        ("lib/run.log", "", False),
        ("lib/fix.patch", "", False),
        ("lib/junit.xml", "", False),
        ("lib/tests/expected.xml", "", True),
        ("lib/.cache/pip/wheel.py", "", False),
        ("lib/pages/.mutascope-html", "", False),
        ("lib/.mutascope/cache.db", "", False),
        ("lib/__pycache__/a.pyc", "", False),
        ("lib/a.egg-info/PKG-INFO", "", False),
        ("lib/mutascope-triage.json", "{}", False),
        ("other/b.py", "y = 3\n", False),
    ],
)
def test_which_files_count(project, path, text, expected):
    project.write(FILES).commit()
    project.write({path: text})
    assert is_uncommitted(project.root / "lib") is expected


def test_staged_and_deleted_files_count(project):
    project.write(FILES).commit()
    project.git("rm", "-q", "lib/a.py")
    assert is_uncommitted(project.root)


def test_reports_and_events_do_not_count(project, monkeypatch):
    project.write(FILES).commit()
    write_report(Report(), project.root / "shard-1.json")
    monkeypatch.chdir(project.write({"lib/out.json": ""}).root / "lib")
    assert not is_uncommitted(project.root, report="out.json")
    assert not is_uncommitted(project.root, events="out.json")
    assert is_uncommitted(project.root)


def test_without_a_commit_nothing_differs_from_it(project):
    project.write(FILES).git("init", "-q")
    assert not is_uncommitted(project.root)


def test_the_field_is_written_only_if_true():
    assert "uncommitted" not in to_json(Report())["mutascope"]
    document = to_json(Report(uncommitted=True))
    assert document["mutascope"]["uncommitted"] is True and from_json(document).uncommitted

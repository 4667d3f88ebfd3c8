"""A report distinguishes a file that was left out from one that does not exist."""

from harness.projects import ADD
from mutascope.report.document import read_report

FILES = {
    **ADD,
    "pkg/extra.py": "def f(a):\n    return -a\n",
    "pkg/old.py": "print 'hello'\n",
    ".gitignore": "built/\n",
    "built/a.py": "",
    ".hidden/a.py": "",
    "env/pyvenv.cfg": "",
    "env/bin/python": "",
    "env/a.py": "",
}


def test_list_names_the_files_that_were_not_selected(project, tmp_path):
    project.write(FILES).commit()
    project.command("list", "--exclude=pkg/extra.py", f"--report={tmp_path / 'list.json'}")
    assert read_report(tmp_path / "list.json").other_files == ["pkg/extra.py", "tests/test_core.py"]


def test_run_names_the_files_that_have_not_changed(project):
    project.write(FILES).commit()
    project.replace("pkg/extra.py", "-a", "-a + 1")
    report = project.run("--since=HEAD")
    assert list(report.files) == ["pkg/extra.py"]
    assert report.other_files == ["pkg/__init__.py", "pkg/core.py", "pkg/old.py", "tests/test_core.py"]

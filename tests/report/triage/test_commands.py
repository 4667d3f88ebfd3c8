"""`mutascope triage`, `show` and `review`, on runs that are made up."""

import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from harness.triage import marks_on, report_of
from mutascope.cli.main import main
from mutascope.report import folder
from mutascope.report.document import write_report
from mutascope.report.model import Status
from mutascope.report.sections.delta import Delta
from mutascope.report.triage import file
from mutascope.report.triage.marks import STATES

SOURCE = "".join(f"def {name}(a):\n    g(a)\n    x = a + a\n\n\n" for name in ("one", "two", "three"))


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_", "GIT_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    git("init", "-q")
    git("config", "user.name", "Ada")


def git(*arguments):
    return subprocess.check_output(
        ["git", "-c", "user.email=a@example.invalid", *arguments], text=True
    ).strip()


def command(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def made(source=SOURCE, path="a.py", killed=(), **fields):
    """Stores a run with one mutant for each function, and returns their ids."""
    Path(path).write_text(source)
    report = report_of({path: source}, **fields)
    mutants = report.files[path].mutants = [
        each for _, each in report.mutants() if each.operator == "arithmetic"
    ]
    for mutant in mutants:
        mutant.status = Status.KILLED if mutant.function in killed else Status.SURVIVED
    write_report(report, folder.new_run_path(Path()))
    return [mutant.id for mutant in mutants]


def held():
    return [(mark.function, mark.state, mark.note) for mark in file.read(Path())]


def test_survivors_are_marked_shown_and_cleared():
    one, two, _ = made()
    assert "Marked 2 survivors" in command(
        "triage", one[:6], two, "--as=accepted", "--note=So\x1b[2J\n it is"
    )
    assert held() == [("one", "accepted", "So\x1b[2J it is"), ("two", "accepted", "So\x1b[2J it is")]
    for output in (command("show", one), command("triage")):
        assert "Ada" in output and "So\\x1b[2J it is" in output
    command("triage", two, "--as=to-fix")
    command("triage", one, "--as=none")
    assert held() == [("two", "to-fix", "So\x1b[2J it is")] and "Marked" not in command("show", one)


def test_the_command_offers_every_state():
    assert f"[{'|'.join(STATES)}|none]" in command("triage", "--help")


def test_a_lapsed_mark_is_renewed_with_its_note():
    one = made()[0]
    command("triage", one, "--as=equivalent", "--note=Why")
    made(SOURCE.replace("g(a)", "h(a)"))
    assert "is outdated" in command("show", one)
    command("triage", one, "--as=equivalent")
    assert held() == [("one", "equivalent", "Why")] and "1 mark: holds 1." in command("triage")


def test_a_mutant_comes_from_the_last_run_that_has_it_and_a_mark_goes_without_any():
    one = made()[0]
    other = made(path="b.py")[0]
    command("triage", one, other, "--as=accepted")
    for path in folder.run_paths(Path()):
        path.unlink()
    command("triage", one[:6], "--as=none")
    assert [mark.path for mark in file.read(Path())] == ["b.py"]


def test_one_wrong_id_changes_nothing():
    one, two, _ = made(killed=["two"])
    assert "is Killed" in command("triage", one, two, "--as=accepted", code=2)
    assert "a mutant 'zz'" in command("triage", one, "zz", "--as=accepted", code=2)
    assert "a mutant 'zz'" in command("triage", "zz", "--as=none", code=2)
    assert "at most 2,000" in command("triage", one, "--as=accepted", f"--note={'x' * 2001}", code=2)
    for arguments in (
        [one],
        ["--as=accepted"],
        ["", "--as=none"],
        ["--note=x"],
        [one, "--prune"],
        ["--path=no"],
    ):
        command("triage", *arguments, code=2)
    ids = made("".join(f"X{number} = a + a\n" for number in range(17)))
    shared = max("0123456789abcdef", key=[id[0] for id in ids].count)
    assert "Give more of it" in command("triage", shared, "--as=accepted", code=2)
    assert not Path(file.NAME).exists()


def test_pruning_drops_what_has_lapsed_or_has_no_survivor():
    command("triage", *made(), "--as=accepted")
    source = SOURCE.replace("g(a)", "h(a)", 1)
    made(source, killed=["two"], scope={"since": "main"})
    assert "holds 1, outdated 1, not tested 1." in command("triage")
    command("triage", "--prune", code=2)
    made(source, killed=["two"])
    assert "holds 1, outdated 1, no survivor 1." in command("triage")
    assert "Removed 2 marks" in command("triage", "--prune") and held() == [("three", "accepted", "")]


def test_pruning_keeps_what_the_run_cannot_speak_for():
    command("triage", *made(), "--as=accepted")
    made(path="b.py", other_files=["a.py"])
    assert "Removed 0" in command("triage", "--prune")
    made("", engine={"operatorChoice": "ml", "operators": ["drop-epsilon"]})
    assert "Removed 0" in command("triage", "--prune")
    made("")
    Path("a.py").write_text(SOURCE)  # as after `git pull`
    assert "Removed 0" in command("triage", "--prune")


def test_pruning_moves_the_marks_of_a_renamed_file():
    command("triage", made()[0], "--as=accepted", "--note=Why")
    Path("a.py").unlink()
    one = made(path="b.py")[0]
    command("triage", "--prune")
    assert [(mark.path, mark.mutant, mark.note) for mark in file.read(Path())] == [("b.py", one, "Why")]


def test_a_review_counts_what_is_set_aside_and_tells_of_the_changes_own_marks():
    file.write(Path(), marks_on(report_of({"a.py": SOURCE}), where=lambda mutant: mutant.function == "one"))
    git("add", file.NAME)
    git("commit", "-qm", "Base")
    one, two, three = made(changes=Delta(git("rev-parse", "HEAD"), lines={"a.py": [(1, 15)]}))
    text = command("review", "--gates=new-survivors=0", code=1)
    assert "1 survivor is marked as equivalent or accepted" in text and "itself" not in text
    assert one not in text and two in text
    command("triage", two, three, "--as=equivalent")
    text = command("review", "--gates=new-survivors=0,changed-score=100")
    assert "3 survivors are marked as" in text and "itself marks 2 survivors as" in text
    made(changes=Delta("b" * 40, lines={"a.py": [(1, 15)]}))
    assert "not known without its merge base" in command("review")


@pytest.mark.parametrize("arguments", [["run"], ["review"], ["triage"]])
def test_a_broken_file_stops_a_command_before_its_work(arguments):
    Path(file.NAME).write_text("<<<<<<< HEAD\n")
    assert "conflict marker at line 1" in command(*arguments, code=2)
    assert not Path(folder.NAME).exists()

"""`make demo` shows a real history with something for every page."""

import re
import sys

import pytest

from examples import demo
from harness.projects import Project
from harness.server.commands import paste, shown_commands
from harness.server.processes import serving
from mutascope.report import folder
from mutascope.report.causes import CAUSES
from mutascope.report.comparison import compare
from mutascope.report.document import read_report


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in demo.files_in(root)}


def test_the_commits_apply_whatever_the_users_git_says_and_main_ends_as_the_example(tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("[apply]\nwhitespace = nonsense\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_AUTHOR_NAME", "The user")
    root = tmp_path / "halfstep"
    next(demo.replay(root))  # leaves the folder as an interrupted build would
    assert [commit.branch for commit in demo.replay(root)] == ["main"] * 5 + ["warmup-from-zero"]
    assert demo.git(root, "log", "--format=%an").splitlines() == ["Mutascope demo"] * 5
    assert contents(root) == contents(demo.EXAMPLE)


def test_another_folder_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(demo.Failed, match="something else"):
        demo.build(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def check_history(root):
    """It has trends, every cause, and a branch that regresses."""
    *trunk, branch = map(read_report, paths := folder.run_paths(root))
    assert [each.commit for each in trunk] == demo.git(root, "rev-list", "--reverse", "HEAD").split()
    assert len({round(each.score / 5) for each in trunk}) == 5

    # On a busy machine, the last and largest run has no time to follow the value of every survivor.
    assert {mutant.cause for each in trunk for _, mutant in each.mutants()} >= CAUSES.keys()
    assert {found.rule for each in trunk for found in each.findings} >= {
        "degenerate-input",
        "loose-tolerance",
    }
    main = trunk[-1]
    assert {each.outcome for each in main.test_results} == {"passed", "skipped"}
    assert main.golden and main.optimizers and main.tolerances

    changes = compare(main, branch)
    assert all(changes.counts[change] for change in ("new", "regressed", "fixed", "removed"))
    assert [case["status"] for case in branch.golden].count("failed") == 1
    assert sum(mutant.reused for _, mutant in branch.mutants()) > 100

    demo.build(root)
    assert folder.run_paths(root) == paths


def test_the_history_is_complete_and_the_commands_on_its_pages_work(tmp_path, project, page):
    """This is one test, since the demo takes a minute to build."""
    demo.build(root := tmp_path / "halfstep")
    check_history(root)
    built = Project(root, sys.executable, project.temp)
    built.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    assert "on main at" in built.command("html", "--output", tmp_path / "pages")
    with serving(built) as url:
        commands = shown_commands(page, url, "/runs/6")
    built.git("switch", "--quiet", "warmup-from-zero")
    # Commands that differ only in a mutant's id, or in which of several cases they name, run once.
    kinds = {re.sub(r" [0-9a-f]{12}$|\[.*", "", command): command for command in reversed(commands)}
    assert {command.split()[1] for command in kinds} >= {"run", "apply", "golden", "optim", "fix"}
    for command in sorted(kinds.values(), key=lambda each: "fix" not in each):
        # The branch has a failing golden case, which its own command and a whole run report with 1.
        code, output = paste(built, f"{command} --max-time 40s" if " fix " in command else command)
        assert code == int("schedule[first]" in command or "--matrix" in command), (command, output)
        built.git("checkout", "--", ".")

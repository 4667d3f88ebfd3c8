"""`make demo` shows a real history with something for every page."""

import pytest

from examples import demo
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


def test_the_history_has_trends_every_cause_and_a_branch_that_regresses(tmp_path):
    demo.build(root := tmp_path / "halfstep")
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

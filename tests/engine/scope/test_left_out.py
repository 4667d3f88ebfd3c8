"""A run lists the changed code that it does not mutate. Code that it could not mutate fails the gates."""

import pytest

from harness.projects import ADD
from mutascope.cli.fail_under import shortfall
from mutascope.engine.assignment import Assignment
from mutascope.engine.project import catalogue
from mutascope.engine.project.base_settings import load_from
from mutascope.engine.scope.scope import RunScope
from mutascope.errors import BadInput
from mutascope.report.decoder import from_json
from mutascope.report.document import to_json
from mutascope.report.model import Status
from mutascope.review.build import review
from mutascope.review.comment import comment
from mutascope.review.gates import Gates
from mutascope.settings import load_settings

PAY = "def pay(x):\n    return x * 2\n"
ENVIRONMENT = {"pkg/sub/pyvenv.cfg": "", "pkg/sub/bin/python": ""}


def planned(project, **flags):
    """Returns a report in which every chosen mutant is killed, without running a test."""
    settings = load_settings(project.root, {"jobs": 1, **flags})
    scope, report = RunScope(settings, Assignment(None)), catalogue.new_report(settings)
    found = catalogue.find_mutants(settings, only=scope.paths())
    scope.choose(found, found.inventory(settings, None))
    scope.write_into(report, found)
    for _, mutant in report.mutants():
        mutant.status = Status.IGNORED if mutant.ignored_by else Status.KILLED
    return from_json(to_json(report))


def judged(project, **flags):
    """Returns whether the review's two gates and `--fail-under` pass, and the review's text."""
    project.commit()
    report = planned(project, since="HEAD~1", **flags)
    found = review(report, None, Gates(0, 80))
    return [*(gate.holds for gate in found.gates), not shortfall(report, 80)], comment(found, "")


@pytest.fixture
def base(project):
    project.write({**ADD, "scripts/pay.py": PAY}).commit()
    return project


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"pkg/pay.py": "def pay(x):\n    return x +\n"}, "`pkg/pay.py` could not be mutated: line 2"),
        ({"pkg/core.py": "def add(a, b):\n"}, "`pkg/core.py` could not be mutated"),
        ({"pkg/pay.py": PAY + "#" * 2**21}, "larger than 2 MiB"),
        ({"pkg/pay.py": PAY.encode("utf-16")}, "NUL bytes"),
        ({"pkg/pay.py": b"x = '\xff'"}, "cannot decode it"),
        (
            {**ENVIRONMENT, "pkg/sub/pay.py": PAY},
            "`pkg/sub/pay.py` could not be mutated: it lies in a folder",
        ),
        ({"pkg/node_modules/pay.py": PAY}, "looks like an installed environment"),
    ],
    ids=["syntax", "only-deletions", "size", "utf-16", "encoding", "environment", "node-modules"],
)
def test_a_changed_file_that_cannot_be_mutated_fails_the_gates(base, files, told):
    holds, text = judged(base.write(files))
    assert holds == [False] * 3 and told in text and "1 changed file not mutated" in text


@pytest.mark.parametrize(
    ("link", "target", "path"),
    [("pkg/pay.py", "../scripts/pay.py", "pkg/pay.py"), ("pkg/sub", "../scripts", "pkg/sub/pay.py")],
)
def test_code_behind_a_link_fails_the_gates_when_the_link_or_the_code_changes(base, link, target, path):
    (base.root / link).symlink_to(target)
    for files in ({}, {"scripts/pay.py": PAY.replace("2", "3")}):
        holds, text = judged(base.write(files))
        assert holds == [False] * 3 and f"`{path}` could not be mutated: it is reached through" in text
    assert judged(base.write({"README.md": "Words"}))[0] == [True] * 3


def test_a_link_to_mutated_code_hides_nothing(base):
    (base.root / "pkg/alias.py").symlink_to("core.py")
    (base.root / "alias").symlink_to("pkg")
    assert judged(base)[0] == [True] * 3


def test_a_submodule_within_the_package_fails_the_gates(base):
    base.write({"pkg/sub/pay.py": PAY, ".gitmodules": '[submodule "s"]\npath = pkg/sub\nignore = all\n'})
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Pay"]):
        base.git("-C", "pkg/sub", *command)
    holds, text = judged(base)
    assert holds == [False] * 3 and "`pkg/sub` could not be mutated" in text


def test_a_new_package_cannot_take_the_loose_modules_out_of_the_run(project):
    project.write({"pay.py": PAY}).commit()
    holds, text = judged(project.write({"pay.py": PAY.replace("2", "3"), "empty/__init__.py": ""}))
    assert holds == [False] * 3 and "`pay.py` could not be mutated: this change takes it out" in text


def test_unchanged_modules_that_a_new_package_takes_out_are_named(project):
    project.write({"pay.py": PAY}).commit()
    holds, text = judged(project.write({"empty/__init__.py": ""}))
    assert holds == [True] * 3 and "`pay.py` was left out: this change takes it out" in text


@pytest.mark.parametrize(("before", "is_new"), [("pkg", True), ("scripts", False)])
def test_a_moved_file_is_new_unless_the_globs_have_followed_it(base, before, is_new):
    base.write({"mutascope.toml": f'mutate = "{before}"'}).commit()
    base.git("mv", "scripts/pay.py", "pkg/pay.py")
    base.write({"mutascope.toml": 'mutate = "pkg"'}).commit()
    assert any(path == "pkg/pay.py" for path, _ in planned(base, since="HEAD~1").mutants()) == is_new


def test_a_stopped_run_fails_on_a_changed_file_that_cannot_be_mutated(base):
    base.write({"pkg/pay.py": PAY, "pkg/broken.py": "def"}).commit()
    (report := planned(base, since="HEAD~1")).complete = False
    assert "pkg/broken.py" in shortfall(report, 0)


@pytest.mark.parametrize(
    ("path", "flags", "reason"),
    [
        ("pkg/pay.py", {"exclude": ["pkg/pay.py"]}, "the setting `exclude` names it"),
        ("pkg/pay.py", {"mutate": ["pkg/core.py"]}, "the setting `mutate` does not name it"),
        ("loose.py", {}, "it lies outside"),
        ("pkg/.hidden/pay.py", {}, "it lies in a hidden folder"),
        ("pkg/ab_test.py", {}, "its name or its folder marks it as a test"),
        ("pkg/pay.pyx", {}, "it is not a Python module"),
    ],
)
def test_code_that_the_settings_or_the_layout_leave_out_is_named(base, path, flags, reason):
    holds, text = judged(base.write({path: PAY}), **flags)
    assert holds == [True] * 3 and f"`{path}` was left out: {reason}" in text


def test_a_file_that_moves_out_is_named_and_one_that_moves_in_is_mutated(base):
    base.git("mv", "pkg/core.py", "scripts/core.py")
    base.git("mv", "scripts/pay.py", "pkg/pay.py")
    assert "`scripts/core.py` was left out" in judged(base)[1]
    assert planned(base, since="HEAD~1").files["pkg/pay.py"].mutants


def test_an_empty_marker_hides_nothing(base):
    base.write({"pkg/sub/pyvenv.cfg": "", "pkg/sub/pay.py": PAY}).commit()
    for flags in ({}, {"since": "HEAD~1"}):
        assert planned(base, **flags).files["pkg/sub/pay.py"].mutants


def test_a_change_that_touches_no_code_passes_without_a_remark(base):
    files = {"README.md": "Words", "scripts/pay.py": f"# Pays.\n{PAY}", "tests/helpers.py": PAY}
    base.write({**files, "pkg/__init__.py": '"""Words."""\n'}).commit()
    base.write({"env/pyvenv.cfg": "", "env/bin/python": "", "env/bin/tool.py": PAY})
    report = planned(base, since="HEAD~1")
    found = review(report, None, Gates(0, 80))
    assert found.passed and found.is_clean and not found.notes and not shortfall(report, 100)


def test_ignored_lines_are_named_and_pragmas_alone_do_not_pass_fail_under(base):
    holds, text = judged(base.write({"pkg/log.py": "import logging\nlogging.info('a')\n"}))
    assert holds == [True] * 3 and "(`logging`)" in text and "`pkg/log.py`" in text
    holds, text = judged(base.write({"pkg/pay.py": f"# pragma: no mutate start\n{PAY}"}))
    assert holds == [True, True, False] and "`pkg/pay.py:1`" in text
    holds, text = judged(base.write({"pkg/pay.py": f"# pragma: no mutate start\n{PAY}x = 1\n"}))
    assert holds == [True, True, False] and "on changed lines of `pkg/pay.py`" in text


@pytest.mark.parametrize("setting", ["ignore-pattern = 'send'", "logging-helper = ['send']"])
def test_a_change_cannot_hide_itself_through_the_ignore_settings(base, setting):
    key = setting.split()[0]
    base.write({"pkg/pay.py": "send(1)\n", "mutascope.toml": setting}).commit()
    report = planned(base, since="HEAD~1")
    assert f"adds to `{key}`" in shortfall(report, 80) and list(report.engine["ignoreSettings"]) == [key]
    assert not planned(base, since="HEAD~1", no_ignore=["all"]).counts[Status.IGNORED]
    trusted = load_from(base.root, "HEAD~1", {})
    assert (trusted.ignore_settings, trusted.overruled) == ({}, (key,))
    # Once the setting is merged it counts, and the review names what it hides.
    holds, text = judged(base.write({"pkg/pay.py": "send(2)\n"}))
    assert holds == [True] * 3 and "on changed lines of `pkg/pay.py`" in text


def test_a_pattern_does_not_match_a_comment(base):
    base.write({"pkg/pay.py": "send(1)  # debug\n"})
    assert not planned(base, mutate=["pkg/pay.py"], ignore_pattern=["debug"]).counts[Status.IGNORED]


def test_two_whole_runs_show_what_has_dropped_out(base):
    before = planned(base.write({"pkg/old.py": "print 'a'\n"}))
    assert review(planned(base), before, Gates(0)).passed
    base.write({**ENVIRONMENT, "pkg/sub/pay.py": PAY, "loose.py": PAY}).commit()
    found = review(planned(base, exclude=["pkg/core.py"]), before, Gates(0))
    assert found.passed is False and (found.counts.unmutable, found.counts.left_out) == (1, 2)
    assert all(f"`{path}`" in comment(found, "") for path in ("pkg/sub/pay.py", "loose.py", "pkg/core.py"))


def test_a_failure_of_git_is_not_taken_for_an_empty_change(base):
    (base.root / ".git/index").write_text("broken")
    with pytest.raises(BadInput, match="changed files are not known"):
        planned(base, since="HEAD")


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("x = 1 +\n", "1 file could not be mutated"),
        ("x = 1  # pragma: no mutate\n", "all of them are ignored"),
        ("import os\n", "there are none"),
    ],
)
def test_fail_under_fails_if_nothing_was_judged(project, code, told):
    assert told in shortfall(planned(project.write({"pkg/__init__.py": "", "pkg/a.py": code})), 0)


def test_an_empty_shard_passes_only_if_another_has_mutants(project):
    project.write({"pkg/__init__.py": "def f(a):\n    del a[0]\n"})
    shards = [planned(project, shard=f"{number}/9") for number in range(1, 10)]
    assert not all(each.counts for each in shards) and not any(shortfall(each, 100) for each in shards)
    assert shortfall(planned(project.write({"pkg/__init__.py": ""}), shard="1/9"), 100)


SUITE = {
    "mutascope.toml": '[golden.sums]\ndata = "sums.json"\ntarget = "pkg.core:add"\n',
    "sums.json": '[{"_id": "small", "a": 1, "b": 2, "expected": 3}]',
}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (SUITE, "sums"),
        ({"tests/test_gold.py": "def test_gold(golden):\n    pass\n"}, "tests/test_gold.py"),
        ({"tests/test_sgd.py": "from mutascope.optim import checks_for\n"}, "tests/test_sgd.py"),
    ],
)
def test_a_removed_suite_is_named_even_without_a_base(base, files, name):
    base.write(files).commit()
    base.git("rm", "-q", *files)
    assert f"`{name}` is gone, with all its checks" in judged(base)[1]


def test_the_review_tests_the_base_to_name_the_cases_of_a_removed_suite(base):
    base.write(SUITE).commit()
    base.git("rm", "-q", *SUITE)
    output = base.command("review", "--since=HEAD", "--gates=golden", "--", f"--python={base.python}")
    assert "`sums: sums[small]` is gone" in output

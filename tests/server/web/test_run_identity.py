"""Pages, the badge and commands take a run only for the code and the scope that it tested."""

import json

import httpx
from playwright.sync_api import expect

from harness.projects import ADD
from harness.reviews import whole
from harness.server.commands import paste, shown_commands
from harness.server.pages import CLIP, SCALE, assert_usable, commit, link, survivors
from harness.server.processes import add_run, serving
from mutascope.report import folder
from mutascope.report.document import read_report
from mutascope.report.model import percent

FILES = {"pkg/a.py": SCALE, "pkg/b.py": CLIP}


def checks(day, **fields):
    started = f"2026-01-{day:02}T00:00:00+00:00"
    return whole(**{"commit": "01" * 20, "branch": "main", "started": started, **fields})


def case(suite, status):
    return {"suite": suite, "case": "a", "status": status}


def target(**statuses):
    return {
        "target": "pkg:Adam",
        "checks": [{"name": name, "status": each} for name, each in statuses.items()],
    }


def test_the_list_the_home_page_and_the_badge_name_one_score(project, page):
    def assert_scores(text):
        page.goto(url)
        expect(page.locator("tbody .score")).to_have_text([text] if text else [])
        page.goto(f"{url}/projects/project")
        expect(page.locator(".lead .score")).to_have_text([text] if text else [])
        assert f": {text or 'unknown'}<" in httpx.get(f"{url}/api/v1/projects/project/badge.svg").text

    add_run(project, commit(9, FILES, (), pull_request=4))
    with serving(project) as url:
        assert_scores("")
        expect(page.locator("main")).to_contain_text("has no score yet")
        assert_usable(page)
        add_run(project, main := commit(1, FILES, {"scale"}))
        add_run(project, commit(2, FILES, (), commit=main.commit, uncommitted=True))
        add_run(project, commit(3, FILES, (), scope={"since": "main"}))
        add_run(project, commit(4, FILES, (), complete=False))
        add_run(project, topic := commit(5, FILES, {"scale", "clip"}, branch="topic"))
        assert_scores(percent(main.score))
        expect(page.locator(".notice")).to_contain_text("Run 3 is newer")
        for address in (
            "/runs/6/compare",
            *(f"/projects/project/compare?head=topic&base={base}" for base in ("main", main.commit[:8])),
        ):
            page.goto(url + address)
            expect(page.locator("h1")).to_have_text("Run 6 against run 2")
            expect(page.locator(".summary .regressed dd").first).to_have_text(
                str(len(survivors(topic, "clip")))
            )
        for tab in "", "/mutants", "/fix", "/tests":
            page.goto(f"{url}/runs/3{tab}")
            expect(page.locator("main .tag").first).to_have_text("uncommitted changes")


def test_a_run_of_a_few_checks_hides_no_other_failure(project, page):
    def assert_health(golden, optimizers):
        page.goto(f"{url}/projects/project")
        expect(page.locator(".health li .aside").nth(1)).to_have_text(golden)
        expect(page.locator(".health li .aside").nth(2)).to_have_text(optimizers)

    results = {"golden": [case("a", "failed"), case("b", "passed")]}
    add_run(project, commit(1, FILES, **results, optimizers=[target(resume="failed", state="passed")]))
    some = {"engine": {"allChecks": False}}
    add_run(project, checks(2, scope={"only": "golden"}, golden=[case("b", "passed")], **some))
    add_run(project, checks(3, scope={"only": "optim"}, optimizers=[target(state="passed")], **some))
    add_run(project, checks(4, scope={"only": "golden"}, golden=[case("a", "passed")], uncommitted=True))
    with serving(project) as url:
        assert_health("1 failed, 1 passed", "1 failed, 1 passed")
        page.goto(f"{url}/runs/3/optimizers")
        expect(page.locator("main")).not_to_contain_text("Removed")
        add_run(project, checks(5, scope={"only": "optim"}, optimizers=[target(resume="passed")], **some))
        later = {"commit": "02" * 20, "engine": {"allChecks": True}}
        add_run(project, checks(6, scope={"only": "golden"}, golden=[case("b", "passed")], **later))
        assert_health("1 passed, see run 6", "2 passed, see run 5")
        for day, fields in (7, {"complete": False}), (8, {"engine": {"pytestArgs": ["tests/test_one.py"]}}):
            add_run(project, commit(day, FILES, golden=[case(f"day {day}", "warned")], **fields))
        assert_health("2 warned, 1 passed", "2 passed, see run 5")


def test_a_passing_case_hides_no_failing_case_of_the_same_name(project, page):
    cases = [{"case": "a", "status": status} for status in ("passed", "failed")]
    add_run(project, commit(1, FILES, golden=cases))
    with serving(project) as url:
        page.goto(f"{url}/projects/project")
        expect(page.locator(".health li .aside").nth(1)).to_have_text("1 failed, 1 passed")


def test_test_results_join_the_run_with_the_commits_mutants(project, page):
    def upload(commit):
        page.goto(f"{url}/projects/project/upload")
        page.get_by_label("Commit").fill(commit)
        junit = b'<testsuite><testcase classname="t" name="test_%s"/></testsuite>' % commit.encode()
        page.locator("[data-send]").set_input_files({"name": "junit.xml", "mimeType": "", "buffer": junit})

    add_run(project, commit(1, FILES))
    add_run(project, commit(2, FILES, commit="01" * 20, uncommitted=True))
    add_run(project, checks(3, scope={"only": "lint"}))
    with serving(project) as url:
        for name in "01010101", "01" * 20:
            upload(name)
            expect(page.locator("h1")).to_have_text("Run 1")
        upload("05050505")
        expect(page.locator("h1")).to_contain_text("Run 4 JUnit no mutants yet")
        add_run(project, checks(4, scope={"only": "lint"}, commit="05" * 20))
        add_run(project, commit(5, FILES))
        page.reload()
        expect(page.locator("h1")).to_have_text("Run 4")
        link(page, "Tests").click()
        expect(page.locator(".tests")).to_contain_text("test_05050505")


def test_fix_and_html_use_the_run_of_the_code_that_is_checked_out(project):
    def fixed():
        return [bool(read_report(path).fix) for path in folder.run_paths(project.root)]

    project.write(ADD).commit()
    project.git("switch", "-qc", "topic")
    project.write({"pkg/more.py": "def more(a):\n    return a + 1\n"}).commit()
    project.run()
    project.git("switch", "-q", "main")
    for command in ("fix", "-o", "fix.patch"), ("html",):
        said = project.command(*command, code=2)
        assert "checked out, which is main at" in said and "The last run tested topic at" in said
    project.run()
    assert "on main at" in project.command("fix", "-o", "fix.patch") and fixed() == [False, True]
    project.write({"data.csv": "1\n"})
    assert "Files have changed since" in project.command("html")
    (project.root / "data.csv").unlink()
    project.git("apply", "fix.patch")
    assert "Files have changed since" in project.command("html")
    edited = project.run()
    assert edited.uncommitted and edited.engine["uncommittedFiles"] == ["tests/test_core.py"]
    assert "with uncommitted changes." in project.command("html")
    project.git("stash")
    assert "uncommitted" not in project.command("html")
    project.git("switch", "-q", "topic")
    project.write({"tests/test_more.py": "def test_nothing(): pass\n"})
    assert "will not show this fix" in project.command("fix", "-o", "fix.patch") and not fixed()[0]


def test_the_commands_of_checks_repeat_the_failure_and_record_nothing(project, page, interpreter):
    project.python = interpreter("torch", "numpy")
    project.write({"pytest.ini": "[pytest]\n"})  # The ids of tests then start above the project.
    project.root /= "lib"
    project.write(
        {
            "model.py": """
                import torch


                def double(x):
                    return 3 * x


                class Forgetful(torch.optim.SGD):
                    def load_state_dict(self, state):
                        pass
                """,
            "my cases.json": json.dumps([{"x": 1, "expected": 2}]),
            "tests/test_model.py": "def test_missing(golden):\n    golden(1.5)\n",
        }
    ).commit()
    python = f"--python={project.python}"
    project.command("golden", "my cases.json", "--target", "model:double", "--atol=0.5", python, code=1)
    project.command("golden", python, code=1)
    project.command("optim", "model:Forgetful", "--arg", "momentum=0.9", "--check=resume", python, code=1)
    before = project.snapshot()
    with serving(project) as url:
        for run, kind, failure in (
            (1, "goldens", "got 3"),
            (2, "goldens", "test_missing"),
            (3, "optimizers", "resume"),
        ):
            (command,) = shown_commands(page, url, f"/runs/{run}/{kind}")
            code, output = paste(project, command)
            assert code == 1 and failure in output, (command, output)
    changed = {path for path, content in project.snapshot().items() if content != before.get(path)}
    assert not [
        path for path in changed if "__pycache__" not in path.parts and ".pytest_cache" not in path.parts
    ]

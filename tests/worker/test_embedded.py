"""`mutascope serve` on SQLite with no broker, and the commands."""

import signal

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.support.fleet import Fleet
from harness.projects import wait_until
from harness.server.fleets import gated
from harness.server.pages import assert_usable


def test_a_laptop_does_jobs_by_button_and_by_command(project, page, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    project.write(gated(shared)).commit()
    (shared / "gate").touch()
    with Fleet(project.root, {"MUTASCOPE_ALLOW_WRITE": str(shared)}) as fleet:
        server = fleet.start_server(f"--python={project.python}")
        token = fleet.command("project", "add", "demo", "--repo", ".").stdout.strip()
        fleet.await_all()
        page.goto(f"{fleet.url}/projects/demo")
        page.get_by_role("button", name="Start a job").click()
        expect(page.get_by_role("row", name="Shard 1")).to_contain_text("Testing", timeout=90_000)
        expect(page.locator(".log")).to_contain_text("Running the tests without mutants")
        expect(page.locator(".summary .killed dd")).not_to_have_text("0", timeout=60_000)
        assert_usable(page)
        watcher = page.context.new_page()
        watcher.goto(f"{fleet.url}/runs/1")
        expect(watcher.locator("main")).to_contain_text("is filling in this run")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("h1")).to_contain_text("Cancelled")
        expect(watcher.locator("main")).to_contain_text("This run stopped early", timeout=30_000)
        watcher.close()
        (shared / "gate").unlink()
        page.get_by_role("button", name="Run again").click()
        expect(page.locator("h1")).to_have_text("Job 2 Done", timeout=90_000)
        page.get_by_role("link", name="Open run 2").click()
        expect(page.get_by_role("link", name="core.py", exact=True)).to_be_visible()
        page.get_by_role("link", name="Workers").click()
        expect(page.locator("tbody .state")).to_have_text("Live")
        page.goto("about:blank")

        remote = {
            "env": fleet.variables | {"MUTASCOPE_TOKEN": token, "MUTASCOPE_URL": fleet.url},
            "cwd": tmp_path,
        }
        failed = fleet.command("job", "start", "demo", "--ref=absent", "--wait", **remote)
        assert (failed.returncode, failed.stdout) == (
            3,
            "3\n",
        ) and "no branch, tag or commit" in failed.stderr
        listed = fleet.command("job", "list", "demo").stdout
        assert [line.split()[1] for line in listed.splitlines()] == ["failed", "done", "cancelled"]
        assert fleet.command("job", "list", "demo", **remote).stdout == listed
        assert "has ended already" in fleet.command("job", "cancel", "2", **remote).stderr

        (worker,) = (
            each for each in psutil.Process(server.process.pid).children() if "worker" in each.cmdline()
        )
        server.stop(signal.SIGKILL)
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ("worker", {"MUTASCOPE_BROKER_URL": "amqp://me:s3cret@localhost"}, "is not a Redis URL"),
        ("worker --pass-env MUTASCOPE_TOKEN", {"MUTASCOPE_TOKEN": "s3cret"}, "never gets"),
        ("worker --allow-write .", {}, "that would give tested code"),
        (
            "project add a --repo https://me:s3cret@localhost/a",
            {"MUTASCOPE_SECRET_KEY": "s3cret"},
            "at least 32",
        ),
        ("worker --python absent", {}, "does not exist"),
        ("project add a --repo-token s3cret", {}, "--repo-token takes a file"),
        ("project add a --repo https://me:s3/s3cret@localhost/a", {}, "%2F"),
        ("project add a --time-limit soon", {}, "--time-limit: expected"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(project, arguments, variables, message):
    project.environment |= variables
    said = project.command(*arguments.split(), code=2)
    assert message in said and "s3cret" not in said

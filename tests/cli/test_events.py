"""Tests `run --events`."""

import io
import json
import os

import pytest
from msgspec.structs import replace

from harness.projects import ADD, ADD_VERDICTS, by_id, by_line, wait_until
from mutascope.cli.output.events import EventWriter
from mutascope.mutate.generate import generate
from mutascope.report import folder
from mutascope.report.model import Status
from mutascope.syntax.source import SourceFile


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def final_verdicts(events):
    return [(each["id"], each["status"]) for each in events if each["event"] == "verdict" and each["final"]]


def test_stdout_has_only_events_with_one_final_verdict_for_each_mutant_also_if_reused(project):
    project.write(ADD)
    for _ in range(2):
        with project.start(*project.run_arguments("--events=-")) as process:
            out, err = process.communicate(timeout=120)
        events = parsed(out)
        assert events[0] == {"event": "plan", "mutants": 6} and "Score 33.3%" in err
        assert sorted(final_verdicts(events)) == sorted(by_id(project.last_report()).items())
        survivor = [each for each in events if each.get("status") == "Survived"][-1]
        assert (survivor["file"], survivor["line"], survivor["cause"]) == ("pkg/core.py", 6, "no-assertion")
        assert "test_unchecked" in survivor["nextStep"]
        end = events[-1]
        assert (end["event"], end["complete"], end["counts"]["Killed"]) == ("end", True, 2)
        assert end["report"] == str(folder.run_paths(project.root)[-1])


def test_events_can_be_read_while_the_run_goes_on(project, tmp_path):
    held = "def test_held():\n    if core.unused(2, 3) != 6:\n        threading.Event().wait()\n"
    project.write({**ADD, "tests/test_held.py": f"import threading\nfrom pkg import core\n{held}"})
    file = tmp_path / "new/events.jsonl"
    with project.start(*project.run_arguments(f"--events={file}", "--timeout=5m", "--jobs=3")) as process:
        try:
            wait_until(lambda: file.exists() and '"verdict"' in file.read_text())
            assert process.poll() is None
        finally:
            process.terminate()
            process.communicate(timeout=60)
    end = parsed(file.read_text())[-1]
    assert (end["event"], end["complete"]) == ("end", False)


def test_mutants_that_a_changed_test_reaches_are_planned_before_their_verdicts(project, tmp_path):
    project.write(ADD).commit()
    project.replace("tests/test_core.py", "== 5", "> 4")
    report = project.run("--since=main", f"--events={tmp_path}/events")
    events, planned, seen = parsed((tmp_path / "events").read_text()), 0, set()
    for event in events:
        planned = event.get("mutants", planned)
        seen |= {event["id"]} if event["event"] == "verdict" else set()
        assert len(seen) <= planned
    assert seen == by_id(report).keys() and planned == 2


def test_a_closed_pipe_does_not_lose_the_run(project):
    reader, writer = os.pipe()
    os.close(reader)
    with project.write(ADD).start(*project.run_arguments("--events=-"), stdout=writer) as process:
        os.close(writer)
        err = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "Score 33.3%" in err and "Error" not in err
    assert by_line(project.last_report()) == ADD_VERDICTS


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported_after_the_run_is_stored(project):
    project.write(ADD).run("--events=/dev/full", code=2)
    assert "Cannot write the events" in project.output and by_line(project.last_report()) == ADD_VERDICTS


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("pkg", "is a folder"),
        ("pkg/core.py", "a Python file"),
        ("pkg/core.py/x", "not a folder"),
        ("r", "both"),
    ],
)
def test_a_bad_file_is_refused_before_any_test_runs(project, name, told):
    project.write(ADD).run(f"--events={name}", "--report=r", code=2)
    assert told in project.output and "Making mutants" not in project.output


def test_a_run_that_fails_ends_with_its_error(project):
    project.write({**ADD, "mutascope.toml": 'events = "out.jsonl"'}).run("--mutate=pkg/core.py:99", code=2)
    (end,) = parsed((project.root / "out.jsonl").read_text())
    assert (end["event"], end["complete"]) == ("end", False) and "only 10 lines" in end["error"]


def test_a_verdict_is_repeated_only_if_it_changes():
    one, other = generate(SourceFile("a.py", "def f(a, b):\n    return a + b\n"))
    writer = EventWriter(stream := io.StringIO(), "test")
    killed, survived = (replace(one.mutant, status=each) for each in (Status.KILLED, Status.SURVIVED))
    writer.settled(killed)
    assert not stream.getvalue()
    writer.planned([one])
    writer.settled(killed)
    writer.settled(replace(killed, status=Status.PENDING))
    writer.provisional(survived)
    writer.planned([one, other])
    for cause in ("unchecked", "unchecked", "masked"):
        writer.settled(replace(survived, cause=cause))
    fields = "event", "mutants", "status", "final", "cause"
    assert [[each[name] for name in fields if name in each] for each in parsed(stream.getvalue())] == [
        ["plan", 1],
        ["verdict", "Killed", True],
        ["verdict", "Pending", False],
        ["verdict", "Survived", False, None],
        ["plan", 2],
        ["verdict", "Survived", True, "unchecked"],
        ["diagnosis", "masked"],
    ]


def test_an_event_file_in_the_project_is_no_change_and_spoils_no_reuse(project):
    project.write(ADD).commit()
    project.replace("pkg/core.py", "a + b", "b + a")
    for _ in range(2):
        report = project.run("--since=main", "--events=events.jsonl")
    assert [mutant.reused for _, mutant in report.mutants()] == [True, True]
    assert "without mutants" not in project.output

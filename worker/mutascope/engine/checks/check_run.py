"""Runs golden cases or optimizer checks, and no other test. A crash or a hang fails only its own check."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from mutascope.engine.baseline import gpu_needs
from mutascope.engine.baseline.baseline import tail
from mutascope.engine.execution import shipping
from mutascope.engine.execution.probe_process import ProbeLost, ProbeProcess
from mutascope.engine.halt import Halt
from mutascope.engine.host import janitor
from mutascope.engine.progress import Progress
from mutascope.engine.project import catalogue
from mutascope.engine.project.interpreter import find_interpreter
from mutascope.engine.results.report_builder import note_lack_of_gpu
from mutascope.errors import BadInput, CannotJudge
from mutascope.golden.ranks import describe_exit
from mutascope.golden.suites.settings import DEFAULT_TIMEOUT
from mutascope.mutate.targets import python_files
from mutascope.probe.protocol import CheckOrders, Payload
from mutascope.project_layout import is_test
from mutascope.report.model import Report
from mutascope.settings import TOKEN_VARIABLE, Settings
from mutascope.text import duration

_OK, _FAILED, _USAGE_ERROR, _NO_TESTS = 0, 1, 4, 5


@dataclass
class CheckRun:
    """What the pytest processes of one run share."""

    settings: Settings
    report: Report
    scratch: Path
    python: str
    variables: dict[str, str]
    arguments: list[str]
    progress: Progress
    halt: Halt
    #: The ids of all tests, in pytest's order.
    ids: list[str] = field(default_factory=list)
    #: The golden or optimizer entries that each finished test has sent.
    entries: dict[str, list[Payload]] = field(default_factory=dict)

    def note_skips(self, checks: Iterable[Payload]) -> None:
        skips = [each for each in checks if each["status"] == "skipped" and "waived" not in each]
        reasons = [each.get("message", "") for each in skips]
        note_lack_of_gpu(self.report, sum(map(gpu_needs.is_skip_for_lack, reasons)))


def test_sources(settings: Settings) -> Iterator[bytes]:
    tests = (settings.project / path for path in python_files(settings.project) if is_test(path))
    return (path.read_bytes() for path in tests if path.is_file())


@contextlib.contextmanager
def prepared_run(
    settings: Settings, progress: Progress | None, halt: Halt | None, is_alone: bool, twin: Path | None
) -> Iterator[CheckRun]:
    """Prepares a run. With `is_alone`, pytest ignores the project's tests, conftest and settings."""
    began, report = monotonic(), catalogue.new_report(settings)
    interpreter = find_interpreter(settings.project, settings.python)
    with janitor.scratch_folder(settings.project) as scratch:
        shipping.ship(scratch)
        variables, arguments = _variables(settings.project, scratch, twin), list(settings.pytest_args)
        if is_alone:
            (scratch / "none").mkdir()
            ini = scratch / "pytest.ini"
            ini.write_text("[pytest]\n")
            no_tests = str(scratch / "none")
            arguments = ["-c", str(ini), f"--rootdir={settings.project}", "--noconftest", no_tests]
            variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
        yield CheckRun(
            settings,
            report,
            scratch,
            interpreter.executable,
            variables,
            arguments,
            progress or Progress(),
            halt or Halt(),
        )
    report.engine |= {"python": interpreter.executable, "pythonVersion": interpreter.release}
    report.seconds = monotonic() - began


def _variables(project: Path, scratch: Path, twin: Path | None) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    if twin:  # redirect the imports of an editable install to this checkout
        boot = scratch / "boot"
        boot.mkdir()
        # The checks run in the project itself, so there is no original tree to map to a workspace.
        paths = dict.fromkeys(("original", "folder"), scratch) | {"boot": boot}
        paths |= {"root": project, "twin": twin}
        texts = {name: str(path) for name, path in paths.items()}
        shipping.write_sitecustomize(scratch, {**texts, "environments": [], "last_resort": []})
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, (str(boot), variables.get("PYTHONPATH"))))
    return variables | {janitor.MARKER: str(scratch), "TMPDIR": str(scratch)}


class CheckProcess:
    """Runs pytest, and after a crash starts it again for the tests that are left."""

    def __init__(self, run: CheckRun, noun: str, name: str = "lane") -> None:
        self._run, self._noun, self._name = run, noun, name
        #: The running test's `check_begin` event, kept to report that test if pytest crashes or hangs.
        self._running: Payload | None = None
        self._limit = self._since = 0.0

    def run_remaining(self, orders: CheckOrders) -> Payload | None:
        """Runs the remaining tests. If one crashes or hangs, returns its begin event plus an `ending`."""
        run = self._run
        self._await(None)
        orders = orders | {"arguments": run.arguments, "done": list(run.entries), "lane": self._name}
        file = run.scratch / f"{self._name}.json"
        file.write_text(json.dumps(orders))
        log = run.scratch / f"{self._name}.log"
        with contextlib.closing(ProbeProcess()) as probe, log.open("wb") as log_file:
            command = [run.python, "-c", shipping.boot(run.scratch, "probe.sessions.checks")]
            options = {"env": run.variables, "cwd": run.settings.project}
            options |= {"stdout": log_file, "stderr": log_file}
            child = probe.launch([*command, str(probe.far_end.fileno()), str(file)], **options)
            try:
                code = self._follow(probe)
                overdue = f"It did not end within {duration(self._limit)}."
                ending = overdue if code is None else "It made pytest exit."
            except ProbeLost:
                code, ending = None, f"The process {describe_exit(_exit_code(child))}."
        if self._running:
            return self._running | {"ending": ending}
        if code in (_OK, _FAILED, _NO_TESTS):
            return None
        output = tail(log.read_text(errors="replace"))
        if child.returncode == _USAGE_ERROR and "conftest" not in output:
            raise BadInput(f"pytest refused its arguments or settings:\n{output}")
        cause = ending if code is None else ""
        raise CannotJudge(f"pytest did not get through the {self._noun}. {cause}\n{output}".strip())

    def _await(self, test: Payload | None) -> None:
        limit = self._run.settings.baseline_timeout
        self._limit = test["limit"] or max(DEFAULT_TIMEOUT, limit) if test else limit
        self._running, self._since = test, monotonic()

    def _follow(self, probe: ProbeProcess) -> int | None:
        """Follows pytest, and returns its exit code or None on a timeout. Raises ProbeLost or Halted."""
        run = self._run
        while monotonic() - self._since < self._limit:
            run.halt.check()
            event = probe.receive(0.1)
            if event is None:
                continue
            match event["event"]:
                case "check_error" if event["is_input"]:
                    raise BadInput(event["message"])
                case "check_error":
                    what = event["id"] or "the tests"
                    raise CannotJudge(f"pytest cannot collect {what}:\n{tail(event['message'])}")
                case "check_ids":
                    run.ids = event["ids"]
                case "check_begin":
                    self._await(dict(event))
                    run.progress.detail(f"{len(run.entries) + 1:,} of {len(run.ids):,}: {event['id']}")
                case "script" if self._running:
                    self._running["script"] = event["script"]
                case "check_end":
                    self._await(None)
                    run.entries.setdefault(event["id"], []).extend(event["entries"])
                case "checks_done":
                    run.report.notes += [note for note in event["notes"] if note not in run.report.notes]
                    return event["code"]
        return None


def _exit_code(child: "subprocess.Popen[bytes]") -> int:
    with contextlib.suppress(subprocess.TimeoutExpired):
        return child.wait(10)
    return 0

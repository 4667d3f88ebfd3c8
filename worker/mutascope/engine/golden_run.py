"""Runs a project's golden cases, and no other test. A crash or a hang fails only the case that caused it."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path
from time import monotonic

from mutascope.engine import catalogue, gpu_needs, janitor, shipping
from mutascope.engine.baseline import tail
from mutascope.engine.halt import Halt
from mutascope.engine.interpreter import find_interpreter
from mutascope.engine.progress import Progress
from mutascope.engine.server import Lost, Message, Server
from mutascope.engine.tally import note_lack_of_gpu
from mutascope.errors import BadInput, CannotJudge
from mutascope.golden.ranks import death
from mutascope.golden.suites import DEFAULT_TIMEOUT
from mutascope.mutate.targets import is_test, python_files
from mutascope.report.model import Report
from mutascope.settings import TOKEN_VARIABLE, Settings
from mutascope.text import duration

#: A report's scope, so that it is never taken for the project's score.
SCOPE = {"only": "golden"}
#: Ranks have their own limit, and say more than that a case has hung.
_RANKS_MARGIN = 30.0
_FIXTURE = re.compile(rb"def \w+\([^)]*\b(golden|parity)\b")
_OK, _FAILED, _USAGE_ERROR, _NO_TESTS = 0, 1, 4, 5


def has_goldens(settings: Settings) -> bool:
    """Or may have, since a fixture of those names can be the project's own."""
    tests = (settings.project / path for path in python_files(settings.project) if is_test(path))
    return bool(settings.golden) or any(
        _FIXTURE.search(path.read_bytes()) for path in tests if path.is_file()
    )


def run_goldens(
    settings: Settings,
    progress: Progress | None = None,
    halt: Halt | None = None,
    *,
    is_alone: bool = False,
    update: bool = False,
    twin: Path | None = None,
) -> Report:
    """With `is_alone`, only the settings' suites, without the project's conftest and pytest settings.

    Raises BadInput and CannotJudge.
    """
    began, report = monotonic(), catalogue.new_report(settings)
    report.scope, interpreter = dict(SCOPE), find_interpreter(settings.project, settings.python)
    with janitor.scratch_folder(settings.project) as scratch:
        shipping.ship(scratch)
        shipping.ship_data(scratch, settings.project, settings.suites)
        session = _Session(settings, scratch, report, progress or Progress(), halt or Halt())
        variables, arguments = _variables(settings.project, scratch, twin), list(settings.pytest_args)
        if is_alone:
            (scratch / "none").mkdir()
            (scratch / "pytest.ini").write_text("[pytest]\n")
            arguments = [
                "-c",
                str(scratch / "pytest.ini"),
                f"--rootdir={settings.project}",
                "--noconftest",
                str(scratch / "none"),
            ]
            variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
        while not session.go_on(
            interpreter.executable, variables, {"arguments": arguments, "update": update}
        ):
            pass
    skips = (entry.get("message", "") for entry in report.golden if entry["status"] == "skipped")
    note_lack_of_gpu(report, sum(map(gpu_needs.is_skip_for_lack, skips)))
    report.engine |= {
        "python": interpreter.executable,
        "pythonVersion": ".".join(map(str, interpreter.version)),
    }
    report.seconds = monotonic() - began
    return report


def _variables(project: Path, scratch: Path, twin: Path | None) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    if twin:  # so that an editable install leads here
        (boot := scratch / "boot").mkdir()
        # There is no tree of the user's to guard here.
        paths = dict.fromkeys(("original", "original_top", "folder"), scratch) | {"boot": boot}
        paths |= {"root": project, "top": project, "twin": twin}
        texts = {name: str(path) for name, path in paths.items()}
        shipping.write_sitecustomize(scratch, {**texts, "environments": [], "last_resort": []})
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, (str(boot), variables.get("PYTHONPATH"))))
    return variables | {
        janitor.MARKER: str(scratch),
        "TMPDIR": str(scratch),
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    }


class _Session:
    def __init__(
        self, settings: Settings, scratch: Path, report: Report, progress: Progress, halt: Halt
    ) -> None:
        self._settings, self._scratch, self._report = settings, scratch, report
        self._progress, self._halt = progress, halt
        self._done: list[str] = []
        #: The entry of the case that has begun and not ended.
        self._running: Message | None = None
        self._limit = self._since = 0.0

    def go_on(self, python: str, variables: dict[str, str], orders: Message) -> bool:
        """One pytest, for the cases that are left. Returns whether it came to its end."""
        self._progress.stage("Checking golden cases")
        self._running, self._limit, self._since = None, self._settings.baseline_timeout, monotonic()
        (file := self._scratch / "orders.json").write_text(
            json.dumps(orders | {"suites": self._settings.golden, "done": self._done})
        )
        with contextlib.closing(Server()) as server, (log := self._scratch / "log").open("wb") as output:
            command = [python, "-c", shipping.boot(self._scratch, "probe.golden_session")]
            options = {"env": variables, "cwd": self._settings.project, "stdout": output, "stderr": output}
            child = server.launch([*command, str(server.far_end.fileno()), str(file)], **options)
            try:
                code = self._follow(server)
                ending = (
                    "It ended pytest."
                    if code is not None
                    else f"It did not end within {duration(self._limit)}."
                )
            except Lost:
                code, ending = None, f"The process {death(_exit_code(child))}."
        if self._running:
            self._report.golden.append(self._running | {"status": "failed", "message": ending})
            self._done.append(self._running["test"])
            return False
        if code in (_OK, _FAILED, _NO_TESTS):
            return True
        said = tail(log.read_text(errors="replace"))
        if child.returncode == _USAGE_ERROR and "conftest" not in said:
            raise BadInput(f"pytest refused its arguments or settings:\n{said}")
        raise CannotJudge(
            f"pytest did not get through the golden cases. {ending * (code is None)}\n{said}".strip()
        )

    def _follow(self, server: Server) -> int | None:
        """pytest's exit code, or None if it ran out of time. Raises Lost and Halted."""
        while monotonic() - self._since < self._limit:
            self._halt.check()
            match event := server.receive(0.1) or {}:
                case {"event": "broken", "is_input": True}:
                    raise BadInput(event["message"])
                case {"event": "broken"}:
                    raise CannotJudge(
                        f"pytest cannot collect {event['id'] or 'the tests'}:\n{tail(event['message'])}"
                    )
                case {"event": "begin"}:
                    self._running, self._limit, self._since = (
                        event["blank"],
                        self._limit_of(event["suite"]),
                        monotonic(),
                    )
                    self._progress.detail(event["blank"]["test"])
                case {"event": "end"}:
                    self._running, self._limit, self._since = (
                        None,
                        self._settings.baseline_timeout,
                        monotonic(),
                    )
                    self._report.golden += event["entries"]
                    self._done.append(event["id"])
                case {"event": "finished"}:
                    self._report.notes += [f"No test reads the golden {path}." for path in event["unused"]]
                    return int(event["code"])
        return None

    def _limit_of(self, name: str | None) -> float:
        suite = next((each for each in self._settings.suites if each.name == name), None)
        return (
            suite.timeout + _RANKS_MARGIN * bool(suite.ranks) if suite else max(DEFAULT_TIMEOUT, self._limit)
        )


def _exit_code(child: "subprocess.Popen[bytes]") -> int:
    with contextlib.suppress(subprocess.TimeoutExpired):
        return child.wait(10)
    return 0

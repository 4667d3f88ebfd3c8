"""A project on disk, and the `mutascope` command run in it."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time

import psutil

from benchmarks import referee
from mutascope.report import folder
from mutascope.report.document import read_report

COMMAND = [sys.executable, "-m", "mutascope"]

ADD = {
    "pkg/__init__.py": "",
    "pkg/core.py": """
        def add(a, b):
            return a + b


        def unchecked(a, b):
            return a - b


        def unused(a, b):
            return a * b
        """,
    "tests/test_core.py": """
        from pkg import core


        def test_add():
            assert core.add(2, 3) == 5


        def test_unchecked():
            core.unchecked(2, 3)
        """,
}
ADD_VERDICTS = {2: {"Killed"}, 6: {"Survived"}, 10: {"NoCoverage"}}


class Project:
    def __init__(self, root, python, temp):
        self.root, self.python, self.temp = root, python, temp
        #: A command prefix that simulates a kind of machine. See `harness.systems`.
        self.prefix = []
        root.mkdir(exist_ok=True)
        dropped = ("PYTEST", "PYTHONDONTWRITEBYTECODE", "MUTASCOPE", "GIT_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self.environment = {**inherited, "TMPDIR": str(self.temp), "GIT_CONFIG_GLOBAL": os.devnull}

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        return self

    def replace(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.root, env=self.environment, text=True).strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")

    def pytest(self):
        subprocess.run([self.python, "-m", "pytest"], cwd=self.root, env=self.environment, check=True)

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.root, **options}
        return subprocess.Popen(
            [*self.prefix, *COMMAND, *arguments], env=self.environment, text=True, **options
        )

    def command(self, *arguments, code=0, **options):
        """Runs `mutascope`, checks its exit code, and returns its stdout and stderr together."""
        with self.start(*arguments, stderr=subprocess.STDOUT, **options) as process:
            try:
                output = process.communicate(timeout=480)[0]
            finally:
                process.kill()
        assert process.returncode == code, output
        assert 'mutascope/cli/main.py", line' not in output, output
        return output

    def run_arguments(self, *arguments):
        return ["run", f"--python={self.python}", "--jobs=2", *arguments]

    def run(self, *arguments, code=0):
        """Returns the report, and keeps what was printed as `output`."""
        self.output = self.command(*self.run_arguments(*arguments), code=code)
        return self.last_report() if code not in (2, 3) else None

    def last_report(self):
        return read_report(folder.run_paths(self.root)[-1])

    def last_document(self):
        return json.loads(folder.run_paths(self.root)[-1].read_text())

    def snapshot(self):
        files = (path for path in self.root.rglob("*") if folder.NAME not in path.parts)
        return {path: path.read_bytes() if path.is_file() else None for path in files}

    def leftovers(self):
        """Returns the processes and scratch files that the project's runs have left behind."""
        found = list(self.temp.glob("mutascope-*"))
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [process] * process.cwd().startswith(str(self.temp))
        return found


def by_line(report, path="pkg/core.py"):
    lines = {}
    for mutant in report.files[path].mutants:
        lines.setdefault(mutant.start.line, set()).add(mutant.status.value)
    return lines


def assert_agrees_with_fresh_pytest(project):
    mutants = referee.read_mutants(folder.run_paths(project.root)[-1])
    suite = referee.Suite(project.root, str(project.python), ())
    assert not referee.disagreements(suite, referee.sample(mutants, len(mutants), seed=0), 2, grace=2)


def set_aside(report):
    return [finding for finding in report.findings if finding.is_set_aside]


def by_id(report):
    return {mutant.id: mutant.status.value for _, mutant in report.mutants()}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)

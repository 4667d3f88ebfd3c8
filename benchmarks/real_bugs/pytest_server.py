"""Runs pytest in a new fork for each request, so that torch is imported only once.

This script runs in the libraries' interpreter, and imports the modules that its arguments name. It reads one
JSON request a line and answers each with one line. The library itself is imported anew in every fork.
"""

import contextlib
import gc
import importlib
import json
import os
import random
import resource
import signal
import sys
import tempfile
from typing import IO, Any

import numpy
import pytest
import torch

#: A test that waits uses no CPU, so the wall time is limited too, to this multiple.
_WALL_FACTOR = 8


def _seed() -> None:
    random.seed(0)
    numpy.random.seed(0)
    torch.manual_seed(0)


class _Recorder:
    def __init__(self, only: list[str] | None) -> None:
        self.only = only
        self.outcomes: dict[str, str] = {}

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.only is not None:
            items[:] = [item for item in items if item.nodeid in self.only]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        _seed()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome


def _run_pytest(request: dict[str, Any], answer: IO[str]) -> None:
    os.setsid()
    os.chdir(request["folder"])
    sys.path[:0] = request["path"]
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    resource.setrlimit(resource.RLIMIT_CPU, (request["seconds"], request["seconds"]))
    signal.alarm(_WALL_FACTOR * request["seconds"])
    _seed()
    recorder = _Recorder(request["only"])
    code = pytest.main(request["arguments"], plugins=[recorder])
    json.dump({"code": int(code), "outcomes": recorder.outcomes}, answer)
    answer.flush()
    sys.stdout.flush()


def _serve(request: dict[str, Any]) -> str:
    with tempfile.TemporaryFile("w+") as answer:
        if not (child := os.fork()):
            try:
                _run_pytest(request, answer)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        answer.seek(0)
        return answer.read() or json.dumps({"code": None, "outcomes": {}})


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        for name in ("torch._dynamo", *sys.argv[1:]):
            importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        print(_serve(json.loads(line)), flush=True)

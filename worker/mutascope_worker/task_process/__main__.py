"""Reads a `TaskInput`, runs its step, and ends when the worker does."""

import contextlib
import json
import os
import signal
import sys
import threading

from mutascope.engine.baseline.gpu_needs import GpuOutOfMemory, LacksGpu
from mutascope.errors import MutascopeError
from mutascope_worker.task_process.environments import SetupFailed
from mutascope_worker.task_process.messages import EndEvent, TaskInput, TaskReporter
from mutascope_worker.task_process.steps import TaskSteps


def _end_with_worker() -> None:
    """Kill this process group when the worker closes stdin. The janitors then end the tests and the setup."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    task = TaskInput(**json.loads(sys.stdin.buffer.readline()))
    threading.Thread(target=_end_with_worker, daemon=True).start()
    reporter = TaskReporter(task.checkout)
    try:
        with contextlib.ExitStack() as stack:
            steps = TaskSteps(task, reporter, stack)
            (steps.fix if task.report else steps.shard if task.kind else steps.plan)()
    except MutascopeError as error:
        message = reporter.relative(str(error))
        is_final, lacks_gpu = not isinstance(error, SetupFailed | GpuOutOfMemory), isinstance(error, LacksGpu)
        if is_final and ("--python" in message or "editable mode" in message):
            message += " For a job, that is done by `setup` and `pytest-args` in the project's settings."
        if task.base_branch and not lacks_gpu:
            message += f"\nThe settings are those of the branch {task.base_branch}, as for any pull request."
        reporter.send(EndEvent(message, is_final, lacks_gpu))
    else:
        reporter.send(EndEvent())


if __name__ == "__main__":
    main()

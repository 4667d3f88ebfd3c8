"""The loop of a process that starts test runs on the engine's request."""

from __future__ import annotations

import sys
import traceback
import warnings
from typing import Callable, NoReturn

from .. import processes
from ..channel import Channel
from ..plugins.shutdown import SessionEnds
from ..protocol import Request
from ..system import os

Handler = Callable[[Request], None]


def serve(channel: Channel, handlers: dict[str, Handler]) -> None:
    processes.adopt_orphans()
    while request := channel.receive():
        handlers[request["op"]](request)


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns about threads, which the caller has ruled out
        return os.fork()


def finish(work: Callable[[], None]) -> NoReturn:
    """Run `work` and exit, in a child that was just forked. Only SessionEnds propagates to the caller."""
    try:
        work()
    except SessionEnds:
        raise
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
        os._exit(70)
    os._exit(0)


def become_run(channel: Channel) -> None:
    """Give a new child its own session, so that it can be killed with its descendants, and report its pid."""
    os.setsid()
    channel.adopt()
    processes.volunteer_for_oom_killer()
    channel.send({"event": "started", "pid": os.getpid()})


def await_run(channel: Channel, pid: int) -> None:
    while True:
        ended, status = os.wait()  # reaps adopted orphans too
        if ended == pid:
            break
    processes.sweep(pid)
    channel.send({"event": "exit", "code": os.waitstatus_to_exitcode(status)})

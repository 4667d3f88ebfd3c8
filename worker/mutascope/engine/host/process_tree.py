"""Finds and kills a process's descendants."""

import contextlib

import psutil

from mutascope.probe.processes import TRACKER


def kill_tree(*processes: psutil.Process, spare_trackers: bool = True) -> None:
    """Kill these and their descendants. They are frozen first, so that none escapes by losing its parent.

    multiprocessing's resource tracker is spared, since it frees shared memory and then ends by itself.
    """
    frozen: set[psutil.Process] = set()
    pending = set(processes)
    while pending:
        for process in pending:
            with contextlib.suppress(psutil.Error):
                process.suspend()
        frozen |= pending
        pending = {child for process in pending for child in descendants(process)} - frozen
    for process in frozen:
        with contextlib.suppress(psutil.Error):
            if spare_trackers and TRACKER in " ".join(process.cmdline()):
                process.resume()
            else:
                process.kill()


def descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []

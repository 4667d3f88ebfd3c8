"""Kills the processes and removes the files that tests have left."""

import contextlib
import shutil
from pathlib import Path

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


def remove(path: Path) -> None:
    """Remove a file or a tree, including folders that a test has made unwritable. Never follows a link."""
    if path.is_symlink() or not path.is_dir():
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()

"""The file watcher and the parallel map, which both exist to save time."""

import os
import subprocess
import sys

import psutil
import pytest

from harness.projects import wait_until
from mutascope.engine.workspaces.file_watcher import Events, FileWatcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere they fall back to the plain way")

CHANGES = {
    "write": lambda path: path.write_text("other"),
    "mode": lambda path: path.chmod(0o400),
    "remove": lambda path: path.unlink(),
    "rename": lambda path: path.rename(path.with_name("new")),
    "add": lambda path: path.with_name("new").mkdir(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_is_noticed_once_and_reading_is_none(tmp_path, change):
    (path := tmp_path / "file").write_text("text")
    watcher = FileWatcher()
    watcher.watch(tmp_path, "data/")
    assert path.read_text() and watcher.take() == Events(False, {"data/file"})
    CHANGES[change](path)
    assert watcher.take().has_changes and watcher.take() == Events(False, set())
    watcher.close()


def test_in_a_folder_that_cannot_be_watched_anything_may_have_happened(tmp_path):
    watcher = FileWatcher()
    watcher.watch(tmp_path / "missing")
    assert watcher.take() == watcher.take() == Events(True, None)


def running_parallel_map(work):
    """Call `parallel_map` in a new interpreter, since it forks only in a process with one thread."""
    script = f"""
import os, time
from mutascope.engine.host.parallel_map import parallel_map
parent = os.getpid()
for each in parallel_map(lambda item: {work}, list("abcdefgh"), 2):
    print(each, flush=True)
"""
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)


def test_work_is_done_in_forks_and_in_order():
    with running_parallel_map("item * (os.getpid() != parent)") as process:
        assert process.stdout.read().split() == list("abcdefgh")


def test_work_of_a_fork_that_dies_is_done_again():
    with running_parallel_map("os._exit(1) if item == 'd' and os.getpid() != parent else item") as process:
        assert process.stdout.read().split() == list("abcdefgh")


def test_forks_end_with_their_parent():
    with running_parallel_map("item == 'a' or time.sleep(600)") as process:
        process.stdout.readline()
        forks = psutil.Process(process.pid).children()
        os.kill(process.pid, 9)
    assert len(forks) == 2
    wait_until(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in forks))

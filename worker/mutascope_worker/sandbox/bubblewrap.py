"""Confines a task with bubblewrap, which gives it its own file system and process list."""

import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from mutascope.text import headline
from mutascope_worker.sandbox.users import User
from mutascope_worker.sandbox.view import Entries

#: The network stays shared, since a setup installs packages.
_APART = ("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL")
_OWN_FOLDERS = ("--proc", "/proc", "--dev", "/dev")


def obstacle(user: User | None) -> str:
    """Return why bubblewrap cannot be used here, or "" if it can."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = ["bwrap", *_APART, "--ro-bind", "/", "/", *_OWN_FOLDERS, "true"]
    options = user.for_popen if user else {}
    done = subprocess.run(trial, cwd="/", capture_output=True, text=True, check=False, **options)
    return f"bubblewrap cannot start ({headline(done.stderr)})" if done.returncode else ""


def command(entries: Entries, devices: Iterable[Path], temporary: Path) -> list[str]:
    """Return the prefix for the task's command. The folder `temporary` becomes its /tmp."""
    words: list[object] = [shutil.which("bwrap"), *_APART, *_OWN_FOLDERS]
    words += ["--bind", temporary, "/tmp", "--bind", temporary, "/var/tmp"]
    for folder in entries.partial:
        words += ["--dir", folder]
    for link, target in entries.links.items():
        words += ["--symlink", target, link]
    for option, paths in {
        "--ro-bind-try": entries.readable,
        "--bind": entries.writable,
        "--dev-bind-try": devices,
    }.items():
        for path in paths:
            words += [option, path, path]
    return [*map(str, words), "--chdir", "/", "--"]

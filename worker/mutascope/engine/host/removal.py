"""Removes what tests have left."""

import contextlib
import shutil
from pathlib import Path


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

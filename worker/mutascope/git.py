"""Read-only questions to git."""

import os
import subprocess
from pathlib import Path


def ask(folder: Path, *arguments: str) -> bytes | None:
    """Return git's output, or None where git is missing, fails or finds no repository."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def line(folder: Path, *arguments: str) -> str | None:
    return os.fsdecode(ask(folder, *arguments) or b"").strip() or None


def commit_of(folder: Path, ref: str) -> str | None:
    return line(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def paths(folder: Path, command: str, *arguments: str) -> list[str]:
    return [
        os.fsdecode(path) for path in (ask(folder, command, "-z", *arguments) or b"").split(b"\0") if path
    ]


def ignored(folder: Path) -> set[str]:
    """Ignored files and folders below `folder`. A folder stands for all that it holds."""
    found = paths(folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return {path.rstrip("/") for path in found} - {"."}


def top_level(folder: Path) -> Path | None:
    found = line(folder, "rev-parse", "--show-toplevel")
    return Path(found).resolve() if found else None

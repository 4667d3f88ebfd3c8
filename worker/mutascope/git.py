"""Runs git, mostly for read-only questions."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

_FATAL = 128


def ask(folder: Path, *arguments: str) -> bytes | None:
    """Return git's output, or None where git is missing, fails or finds no repository."""
    try:
        done = run(folder, *arguments)
    except OSError:
        return None
    why = _why_refused(folder.absolute()) if done.returncode == _FATAL else ""
    if why:
        _warn_once(why)
    return done.stdout if done.returncode == 0 else None


def run(folder: Path, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(
        ["git", "--no-optional-locks", "--literal-pathspecs", *_trust(), "-C", str(folder), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
        env=os.environ | {"LC_ALL": "C"},
    )


def _trust() -> list[str]:
    """Marks the GitHub Actions checkout as safe. In a container it has another owner, so git refuses it."""
    workspace = os.environ.get("GITHUB_WORKSPACE") if os.environ.get("GITHUB_ACTIONS") == "true" else None
    return ["-c", f"safe.directory={os.path.realpath(workspace)}"] if workspace else []


@functools.cache
def _why_refused(folder: Path) -> str:
    """Returns git's error message if it refuses to open an existing repository, or else ""."""
    done = run(folder, "rev-parse", "--git-dir")
    said = done.stderr.decode(errors="replace").strip()
    return said if done.returncode and folder.is_dir() and "not a git repository" not in said else ""


@functools.cache
def _warn_once(why: str) -> None:
    lines = (re.sub(r"[\0-\x1f\x7f-\x9f]", " ", each) for each in why.splitlines() if each)
    quoted = "\n".join(f"  {each}" for each in lines)
    warning = f"Warning: git cannot open the repository, so its commit is not known. It says:\n{quoted}"
    print(warning, file=sys.stderr)


def line(folder: Path, *arguments: str) -> str | None:
    return os.fsdecode(ask(folder, *arguments) or b"").strip() or None


def commit_of(folder: Path, ref: str) -> str | None:
    return line(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def paths(folder: Path, command: str, *arguments: str) -> list[str]:
    return split_paths(ask(folder, command, "-z", *arguments) or b"")


def split_paths(output: bytes) -> list[str]:
    """Splits the output of a git command that was run with `-z`."""
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def ignored(folder: Path) -> set[str]:
    """Returns the git-ignored paths below `folder`. An ignored folder is listed without its contents."""
    found = paths(folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return {path.rstrip("/") for path in found} - {"."}


def top_level(folder: Path) -> Path | None:
    found = line(folder, "rev-parse", "--show-toplevel")
    return Path(found).resolve() if found else None

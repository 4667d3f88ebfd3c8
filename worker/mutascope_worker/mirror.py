"""A node's copy of a project's repository, from which each task gets its checkout."""

import contextlib
import fcntl
import re
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from mutascope.engine.host import janitor
from mutascope.engine.host.cleanup import remove
from mutascope.errors import BadInput
from mutascope.text import duration, suggestion
from mutascope_server.jobs.submit import checked_ref
from mutascope_worker import processes
from mutascope_worker.remote import Remote

_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_HEADS = "refs/heads/"
_SAID_BYTES = 2000
STALL_SECONDS = 180


class GitFailed(Exception):
    """A git command has failed. Another try may work."""


class ResolvedRef(NamedTuple):
    commit: str
    branch: str | None


class Mirror:
    def __init__(self, folder: Path, remote: Remote, stop: threading.Event) -> None:
        self._folder, self._remote, self._stop = folder, remote, stop
        self._repository = folder / "repository"
        self._variables: dict[str, str] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator["Mirror"]:
        """Lock the mirror, so that one slot uses it at a time, and set up git's credentials."""
        self._folder.mkdir(exist_ok=True)
        with open(self._folder / "lock", "w") as lock:
            while not _try_lock(lock.fileno()):
                if self._stop.wait(0.05):
                    raise processes.Stopped
            try:
                # The janitor ends git if we are killed.
                with janitor.scratch_folder(self._folder) as scratch:
                    self._variables = self._remote.variables(self._folder) | {janitor.MARKER: str(scratch)}
                    yield self
            finally:
                self._remote.forget(self._folder)

    def resolve(self, ref: str) -> ResolvedRef:
        """Resolve the ref as the remote has it now: first as a branch, then a tag, then a commit."""
        head = self._update()
        if checked_ref(ref) == "HEAD":
            ref = head or self._remote_head()
        names = [ref] if ref.startswith("refs/") else [_HEADS + ref, f"refs/tags/{ref}"]
        if re.fullmatch(r"[0-9a-fA-F]{7,64}", ref):
            names.append(ref)
        self._fetch_special(ref)
        for name in names:
            if commit := self._commit(name):
                return ResolvedRef(commit, name.removeprefix(_HEADS) if name.startswith(_HEADS) else None)
        branches = self._git(
            "for-each-ref", "--format=%(refname:lstrip=2)", "--sort=-committerdate", _HEADS
        ).split()
        hint = suggestion(ref, branches) if branches else "It has no branch."
        short_hint = hint if len(hint) < 200 else ""
        raise BadInput(f"The repository has no branch, tag or commit {ref!r}. {short_hint}".strip())

    def obtain(self, commit: str, ref: str) -> None:
        if not self._commit(commit):
            self._update()
            for name in ref, commit:
                self._fetch_special(name)
            if not self._commit(commit):
                raise GitFailed(f"The repository no longer has the commit {commit}.")

    def is_own(self, commit: str) -> bool:
        """Whether a branch or tag contains the commit, which shows that someone with push rights chose it."""
        if self._is_reached(commit):
            return True
        self._update()
        return self._is_reached(commit)

    def is_on_branch(self, commit: str, branch: str | None) -> bool:
        """Whether the commit is on that branch, or on the repository's default branch if that is None."""
        tip = self._commit(_HEADS + branch if branch else "HEAD")
        return tip is not None and self.merge_base(tip, commit) == commit

    def parents(self, commit: str) -> list[str]:
        return self._git("rev-parse", f"{commit}^@").split()

    def check_out(self, commit: str, ref: str, tree: Path) -> None:
        """Check out the commit with its history, since many projects take their version from git."""
        self.obtain(commit, ref)
        try:
            # With hard links, a task could change the mirror's own files.
            flags = "--quiet", "--no-checkout", "--no-hardlinks"
            self._git("clone", *flags, "--", str(self._repository), str(tree))
            self._git("checkout", "--quiet", "--detach", commit, "--", within=tree)
        except GitFailed:
            remove(self._repository)  # The mirror may be damaged.
            raise

    def merge_base(self, one: str, other: str) -> str | None:
        """Return the merge base of two commits in the mirror, or None if they share no history."""
        return self._git_or_none("merge-base", "--end-of-options", one, other)

    def _is_reached(self, commit: str) -> bool:
        unreachable = self._git("rev-list", "--max-count=1", commit, "--not", "--branches", "--tags", "--")
        return not unreachable.strip()

    def _update(self) -> str | None:
        """Fetch, or clone if need be. Return the remote's HEAD after a fetch, and None after a clone."""
        if self._repository.exists():
            for stale in self._repository.rglob("*.lock"):  # A git that was killed leaves these.
                stale.unlink(missing_ok=True)
            try:
                self._fetch("--prune", "--", self._remote.url, *_EVERYTHING)
                head = self._remote_head()
                if head.startswith(_HEADS):
                    self._git("symbolic-ref", "HEAD", head)
                return head
            except GitFailed:
                if self._git_or_none("fsck", "--connectivity-only", "--no-dangling") is not None:
                    raise  # The mirror is sound, so a new clone would not help.
        remove(self._repository)
        draft = self._folder / "draft"
        remove(draft)
        self._git("clone", "--quiet", "--bare", "--no-local", "--", self._remote.url, str(draft))
        draft.rename(self._repository)
        return None

    def _remote_head(self) -> str:
        """Return what the remote's HEAD points to: a branch's full name, or a commit."""
        said = self._git("ls-remote", "--symref", "--", self._remote.url, "HEAD")
        return str(next(iter(re.findall(r"^(?:ref: )?(\S+)\tHEAD$", said, re.MULTILINE)), "HEAD"))

    def _fetch_special(self, ref: str) -> None:
        """Fetch what `_update` does not: a pull request's ref, or a commit that no branch or tag leads to."""
        if re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", ref) and not self._commit(ref):
            with contextlib.suppress(GitFailed):  # Not every host serves a commit by its id.
                self._fetch("--", self._remote.url, ref)
        elif ref.startswith("refs/") and not ref.startswith((_HEADS, "refs/tags/")):
            try:
                self._fetch("--", self._remote.url, f"+{checked_ref(ref)}:{ref}")
            except GitFailed as error:
                if "couldn't find remote ref" not in str(error):
                    raise
                self._git("update-ref", "-d", ref)

    def _fetch(self, *arguments: str) -> None:
        self._git("fetch", "--quiet", "--no-recurse-submodules", *arguments)

    def _commit(self, name: str) -> str | None:
        return self._git_or_none("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def _git_or_none(self, *arguments: str) -> str | None:
        try:
            return self._git(*arguments).strip()
        except GitFailed:
            return None

    def _git(self, command: str, *arguments: str, within: Path | None = None) -> str:
        # Name the repository, or git would look for one in the parent folders.
        place = [] if command == "clone" else [f"--git-dir={within / '.git' if within else self._repository}"]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            cwd = within or self._folder
            options = {"stdout": output, "stderr": errors, "env": self._variables, "cwd": cwd}
            try:
                with processes.started(["git", *place, command, *arguments], stdin=DEVNULL, **options) as git:
                    code = processes.wait(git, self._stop, STALL_SECONDS)
            except OSError as error:
                raise GitFailed(f"Cannot start git: {error.strerror}.") from None
            kept = errors if code else output
            kept.seek(0)
            said = kept.read().decode(errors="replace")
        if code is None:
            raise GitFailed(f"git {command} made no progress for {duration(STALL_SECONDS)}.")
        if code:
            raise GitFailed(f"git {command} failed: {self._remote.redacted(said).strip()[-_SAID_BYTES:]}")
        return said


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

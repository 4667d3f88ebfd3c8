"""What has changed since the merge base with a ref: lines of code, and tests."""

import ast
import contextlib
import difflib
import functools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from mutascope import git
from mutascope.engine.project import outline
from mutascope.errors import BadInput
from mutascope.report.sections.delta import MAX_ANCESTORS, Delta, Pragma, has_pragma, spans
from mutascope.report.triage import file as triage_file

_MAX_BYTES = 16 * 2**20


class GitChanges:
    """Compares the working tree with the merge base, so uncommitted and untracked files count."""

    def __init__(self, project: Path, ref: str, outputs: Collection[str] = ()) -> None:
        """`outputs` names the files that the run itself writes. They are no change unless git tracks them."""
        if git.top_level(project) is None:
            raise BadInput(f"--since needs git, and {project} is not in a git repository.")
        commit = git.commit_of(project, ref)
        if commit is None:
            raise BadInput(f"--since: git knows no commit {ref!r}. In a shallow clone, fetch it first.")
        base = git.line(project, "merge-base", commit, "HEAD")
        if base is None:
            raise BadInput(
                f"--since: HEAD shares no history with {ref!r}. In a shallow clone, fetch more of it."
            )
        self._project, self.base = project, base
        untracked = _listed(project, "ls-files", "--others", "--exclude-standard")
        self.untracked = {path.rstrip("/") for path in untracked} - set(outputs)
        #: Maps each changed path to its path at the merge base, or to None if it is new.
        self.paths: dict[str, str | None] = dict.fromkeys(sorted(self.untracked))
        self.deleted: list[str] = []
        #: Files that were moved in from an unmutated place. All their lines count as changed.
        self.moved_in: set[str] = set()
        # Without an explicit `--ignore-submodules`, the change's `.gitmodules` could hide a submodule.
        options = "--name-status", "--find-renames", "--relative", "--ignore-submodules=dirty"
        fields = iter(_listed(project, "diff", *options, base, "--"))
        for status in fields:
            old = next(fields)
            if status == "D":
                self.deleted.append(old)
            else:
                self.paths[next(fields) if status[0] in "RC" else old] = None if status == "A" else old
        # The triage file changes no verdict, so a change to it is ignored.
        self.paths.pop(triage_file.NAME, None)
        self.deleted = [path for path in self.deleted if path != triage_file.NAME]
        #: Like `paths`, but with the deleted files, which map to themselves.
        self.touched = self.paths | {path: path for path in self.deleted}

    @functools.cache  # noqa: B019 - one instance a run
    def old(self, path: str | None) -> bytes:
        return (git.ask(self._project, "cat-file", "blob", f"{self.base}:./{path}") or b"") if path else b""

    def changed_lines(self, path: str, data: bytes) -> set[int]:
        if path not in self.paths:
            return set()
        before = b"" if path in self.moved_in else self.old(self.paths[path])
        kept = {new for _, new in _same_lines(before, data)}
        return set(range(1, len(data.splitlines()) + 1)) - kept

    def on_disk(self, path: str) -> bytes:
        """The file's current bytes. Empty if it is no regular file, or too large to be code."""
        file = self._project / path
        with contextlib.suppress(OSError):
            if file.is_file() and file.stat().st_size <= _MAX_BYTES:
                return file.read_bytes()
        return b""

    def delta(self, now: Callable[[str], bytes], mutated: Collection[str]) -> Delta:
        """Describe the change for the report. Pragmas are listed only for the `mutated` files."""
        options = "--first-parent", "--skip=1", f"-{MAX_ANCESTORS}"
        older = git.line(self._project, "rev-list", *options, self.base)
        delta = Delta(self.base, (older or "").split())
        for path, old in sorted(self.paths.items()):
            if old not in (None, path):
                delta.renamed[path] = str(old)
            if path.endswith(".py"):
                data = now(path)
                changed = self.changed_lines(path, data)
                delta.lines[path] = spans(changed)
                rows = enumerate(data.splitlines() if path in mutated else (), 1)
                texts = {line: row.decode(errors="replace") for line, row in rows if line in changed}
                delta.pragmas += [
                    Pragma(path, line, text.strip()) for line, text in texts.items() if has_pragma(text)
                ]
        return delta

    @functools.cache  # noqa: B019
    def moved_lines(self, path: str, data: bytes) -> dict[int, int]:
        """Map the old line numbers to the new ones, for the lines that are unchanged."""
        return dict(_same_lines(self.old(self.paths[path]), data))


def _listed(project: Path, command: str, *arguments: str) -> list[str]:
    """Return the paths that git lists. A failure raises, so that it is not taken for an empty change."""
    output = git.ask(project, command, "-z", *arguments)
    if output is None:
        raise BadInput(f"--since: `git {command}` failed in {project}, so the changed files are not known.")
    return git.split_paths(output)


def _same_lines(old: bytes, new: bytes) -> Iterator[tuple[int, int]]:
    before, after = (data.removeprefix(b"\xef\xbb\xbf").splitlines() for data in (old, new))
    # The comparison's patience diff would leave repeated lines between two edits unmatched, and so changed.
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(after) > 5000)
    for block in matcher.get_matching_blocks():
        yield from ((block.a + step + 1, block.b + step + 1) for step in range(block.size))


def changed_tests(old: bytes, new: bytes) -> set[str] | None:
    """Names of the tests added, changed or removed. None if other code, such as a fixture, has changed."""
    before, after = _split_tests(old), _split_tests(new)
    if before is None or after is None or before[0] != after[0] or not before[1] <= after[1]:
        return None
    return {name for name in before[2].keys() | after[2].keys() if before[2].get(name) != after[2].get(name)}


def _split_tests(data: bytes) -> tuple[str, set[str], dict[str, str]] | None:
    """Split a file into its shared code, its imports and its tests, ignoring layout and comments."""
    tree = outline.parse(data)
    if tree is None:
        return None
    tests = {name: node for name, node in outline.functions(tree) if outline.is_test_function(node)}
    imports = [node for node in tree.body if isinstance(node, (ast.Import, ast.ImportFrom))]
    imported = {f"{getattr(node, 'module', '')} {ast.dump(name)}" for node in imports for name in node.names}
    dumps = {name: ast.dump(node) for name, node in tests.items()}
    apart = {*tests.values(), *imports}
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef)):
            node.body = [child for child in node.body if child not in apart]
    return ast.dump(tree), imported, dumps


def examples(data: bytes) -> list[str]:
    """The docstrings that hold doctests."""
    tree = outline.parse(data)
    texts = (node.value for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.Constant))
    return [text for text in texts if isinstance(text, str) and ">>> " in text]

"""What `mutascope fix` has made of the survivors of a run: its remedies, and the patch that holds them.

People apply such a patch with one command. So `only_tests` reads someone else's patch strictly, and refuses
any line that `git apply` or `patch` could take for another instruction.
"""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import asdict, replace

from mutascope.json_input import Number, convert
from mutascope.project_layout import is_test

#: The kinds of remedy, the simplest first.
KINDS = {
    "assert": "Missing assert",
    "tolerance": "Tighter tolerance",
    "assertion": "Added assertion",
    "exception": "Expected error",
    "property": "General rule",
    "trajectory": "Short trajectory",
    "golden": "Recorded call",
    "varied": "Varied call",
}
CAVEAT = (
    "The expected values were recorded from the current code. "
    "They catch changes, but do not prove it correct."
)
#: How the reason begins for a survivor that the search has tried in vain.
NO_INPUT = "No input found"
#: The largest patch that is read, in characters.
MAX_PATCH = 2**24


class Remedy(Struct, frozen=True):
    """A new or edited test that was seen to pass without a mutant, and to fail on each of `mutants`."""

    #: One of KINDS, unless a later release wrote it.
    kind: str
    #: The test's pytest id, without parameters.
    test: str
    #: The new test, or the edited lines.
    code: str
    mutants: tuple[str, ...] = ()


class Fix(Struct, rename="camel"):
    remedies: list[Remedy] = []
    #: The whole patch, for `git apply`. It is empty if there are no remedies.
    patch: str = ""
    #: For each mutated file, the part of the patch that kills its survivors.
    patches: dict[str, str] = {}
    #: The ids of survivors for which no input was found, in reports that do not say what was tried.
    candidates: list[str] = []
    #: The ids of the other survivors without a remedy, each with the reason.
    left: dict[str, str] = {}
    #: The functions whose calls were not replayed, each with the reason.
    skipped: dict[str, str] = {}
    notes: list[str] = []
    #: How long the new tests take to run.
    test_seconds: Number = 0.0
    seconds: Number = 0.0

    @property
    def killed(self) -> set[str]:
        return {id for remedy in self.remedies for id in remedy.mutants}

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = to_builtins(self)
        return fields | {
            "remedies": [asdict(each) | {"mutants": list(each.mutants)} for each in self.remedies],
            "testSeconds": round(self.test_seconds, 3),
            "seconds": round(self.seconds, 3),
        }

    @classmethod
    def of(cls, entry: Any) -> "Fix":
        """Builds a fix from its JSON. Raises ValueError, naming the invalid field."""
        fix = convert(entry, cls)
        if max(map(len, (fix.patch, *fix.patches.values()))) > MAX_PATCH:
            raise ValueError(f"a patch is longer than the limit of {MAX_PATCH // 2**20} MiB")
        return fix


_HEADER = re.compile(r"^--- ([^\t\r\n]+)[^\n]*\n\+\+\+ ([^\t\r\n]+)[^\n]*\n@@ ", re.MULTILINE)
_GIT_HEADER = re.compile(r'^diff --git "?a/[^\r\n]{1,1100}? ("?b/[^\r\n]{1,1100})', re.MULTILINE)
CLASH = "A test that kills it is in one shard's patch, which conflicts with the patches of the other shards."


def patch_bytes(patch: str) -> bytes:
    """Restores the bytes of a test file that is not UTF-8, and replaces any other lone surrogate."""
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", patch).encode(errors="surrogateescape")


def changed_files(patch: str) -> list[str]:
    names = [*_GIT_HEADER.findall(patch), *(name for pair in _HEADER.findall(patch) for name in pair)]
    return sorted({re.sub(r"^[ab]/", "", name.strip('"')) for name in names} - {"/dev/null"})


def merge_fixes(fixes: Sequence[Fix]) -> Fix | None:
    """Joins the shards' fixes. Of patches that change the same file, the one that kills most is kept."""
    if len(fixes) < 2:
        return next(iter(fixes), None)
    whole, taken = Fix(), set[str]()
    for fix in sorted(fixes, key=lambda each: -len(each.killed)):
        files = changed_files(fix.patch)
        if taken.isdisjoint(files) and len(whole.patch) + len(fix.patch) <= MAX_PATCH:
            taken.update(files)
            whole.remedies += fix.remedies
            whole.patch += fix.patch
            for path, patch in fix.patches.items():
                whole.patches[path] = whole.patches.get(path, "") + patch
            whole.test_seconds += fix.test_seconds
        else:
            whole.left |= dict.fromkeys(sorted(fix.killed), CLASH)
        whole.candidates += fix.candidates
        whole.left |= fix.left
        whole.skipped |= fix.skipped
        whole.notes = list(dict.fromkeys(whole.notes + fix.notes))
        whole.seconds = max(whole.seconds, fix.seconds)
    return whole


_HUNK = re.compile(r"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
#: Matches a line of the text above a patch, which must not look like a header or a command of `ed`.
_PROSE = re.compile(r"(?!diff |Index:|Prereq:|\d+(,\d+)?[acdis]\b)(\w.*)?", re.DOTALL)
_PLAIN_FILE = re.compile(r"new file mode 100644|index \w+\.\.\w+( 100644)?")


def only_tests(fix: Fix, mutated: Collection[str]) -> Fix:
    """Returns the fix if it changes only test files, and otherwise one without remedies that says why."""
    try:
        for patch in (fix.patch, *fix.patches.values()):
            for path in _paths(patch):
                is_hidden = any(not name or name.startswith(".") for name in path.split("/"))
                is_mutated = any(f"/{path}".endswith(f"/{each}") for each in mutated)
                if is_hidden or is_mutated or "\\" in path or not (is_test(path) and path.endswith(".py")):
                    raise ValueError(f"it changes {path[:200]!r}, which is not a test file")
    except ValueError as error:
        why = f"The patch is not offered, since {error}."
        left = fix.left | dict.fromkeys(sorted(fix.killed), why)
        return replace(fix, remedies=[], patch="", patches={}, left=left, notes=[why, *fix.notes])
    return fix


def _paths(patch: str) -> Iterator[str]:
    """Yields the paths that a patch changes. Raises ValueError unless it only edits or adds plain files."""
    lines = [*reversed(patch.removesuffix("\n").split("\n"))]

    def take(start: str) -> str:
        if not lines or not lines[-1].startswith(start):
            raise ValueError("it does more than edit files, or is damaged")
        return lines.pop().removeprefix(start)

    while lines:
        if _PROSE.fullmatch(lines[-1]):
            lines.pop()
            continue
        names = take("diff --git ") if lines[-1].startswith("diff ") else None
        while lines and _PLAIN_FILE.fullmatch(lines[-1]):
            lines.pop()
        old, new = take("--- "), take("+++ ")
        same = new.replace("b/", "a/", 1)
        if old not in (same, "/dev/null") or names not in (None, f"{same} {new}"):
            raise ValueError("it moves or deletes a file")
        yield _unquoted(new)
        while lines and (hunk := _HUNK.match(lines[-1])):
            lines.pop()
            before, after = (int(count or 1) for count in hunk.groups())
            while before > 0 or after > 0 or (lines and lines[-1].startswith("\\ ")):
                sign = take("")[:1]
                before, after = before - (sign in ("", " ", "-")), after - (sign in ("", " ", "+"))
                if sign not in ("", " ", "-", "+", "\\") or min(before, after) < 0:
                    raise ValueError("it is damaged")


def _unquoted(name: str) -> str:
    """Returns the path in a `+++` header. An unquoted one must have no space, where a tool could cut it."""
    if quoted := re.fullmatch(r'"b/((?:[ !#-[\]-~]|\\(?!0[0-3])[0-3][0-7]{2})+)"', name):
        return codecs.decode(quoted[1], "unicode_escape").encode("latin-1").decode(errors="replace")
    if not re.fullmatch(r'b/[^\s"\0-\x1f]+', name):
        raise ValueError(f"it changes {name[:200]!r}, which is not a plain path")
    return name.removeprefix("b/")

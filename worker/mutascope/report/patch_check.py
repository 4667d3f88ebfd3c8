"""Whether a patch from someone else changes nothing but tests.

People apply such a patch with one command. So it is read strictly, and any line that `git apply` or `patch`
could take for another instruction counts against it.
"""

import codecs
import dataclasses
import re
from collections.abc import Collection, Iterator

from mutascope.report.layout import is_test
from mutascope.report.remedies import Fix

_HUNK = re.compile(r"@@ -\d{1,9}(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
#: The opening words. Not indented, and like neither a header nor a command of `ed`.
_PROSE = re.compile(r"(?!diff |Index:|Prereq:|\d+(,\d+)?[acdis]\b)(\w.*)?", re.DOTALL)
_PLAIN_FILE = re.compile(r"new file mode 100644|index \w+\.\.\w+( 100644)?")


def only_tests(fix: Fix, mutated: Collection[str]) -> Fix:
    """The fix itself, or else one without remedies that says why."""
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
        return dataclasses.replace(fix, remedies=[], patch="", patches={}, left=left, notes=[why, *fix.notes])
    return fix


def _paths(patch: str) -> Iterator[str]:
    """Raises ValueError unless it only edits plain files or makes new ones."""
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
    """Without quotes, a space could end the name."""
    if quoted := re.fullmatch(r'"b/((?:[ !#-[\]-~]|\\(?!0[0-3])[0-3][0-7]{2})+)"', name):
        return codecs.decode(quoted[1], "unicode_escape").encode("latin-1").decode(errors="replace")
    if not re.fullmatch(r'b/[^\s"\0-\x1f]+', name):
        raise ValueError(f"it changes {name[:200]!r}, which is not a plain path")
    return name.removeprefix("b/")

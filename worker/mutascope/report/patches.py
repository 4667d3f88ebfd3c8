"""The patch of a fix: its bytes, the files that it changes, and one patch from those of several shards."""

import re
from collections.abc import Sequence

from mutascope.report.remedies import MAX_PATCH, Fix

_HEADER = re.compile(r"^--- ([^\t\r\n]+)[^\n]*\n\+\+\+ ([^\t\r\n]+)[^\n]*\n@@ ", re.MULTILINE)
_GIT_HEADER = re.compile(r'^diff --git "?a/[^\r\n]{1,1100}? ("?b/[^\r\n]{1,1100})', re.MULTILINE)
CLASH = "Its remedy is in the patch of one shard, which cannot be applied along with those of the others."


def to_bytes(patch: str) -> bytes:
    """A test file that is not UTF-8 gets its own bytes back."""
    try:
        return patch.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return patch.encode(errors="surrogatepass")


def changed_files(patch: str) -> list[str]:
    names = [*_GIT_HEADER.findall(patch), *(name for pair in _HEADER.findall(patch) for name in pair)]
    return sorted({re.sub(r"^[ab]/", "", name.strip('"')) for name in names} - {"/dev/null"})


def joined(fixes: Sequence[Fix]) -> Fix | None:
    """Of patches that change the same file, only the one that kills the most can stay."""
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

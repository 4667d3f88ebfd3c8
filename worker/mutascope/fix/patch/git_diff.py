"""Writes changed files as a patch for `git apply`."""

import difflib
from collections.abc import Iterator, Mapping

from mutascope.fix.patch.files import split_lines
from mutascope.report.sections.remedies import CAVEAT


def patch(before: Mapping[str, str], after: Mapping[str, str], prefix: str, headline: str) -> str:
    """`prefix` is the project's path in the repository. git ignores the headline before the diffs."""
    diffs = [line for path in sorted(after) for line in _diff(prefix + path, before.get(path), after[path])]
    return f"{headline}\n\n{CAVEAT}\n\n" + "".join(diffs) if diffs else ""


def _diff(path: str, old: str | None, new: str) -> Iterator[str]:
    if old == new:
        return
    one, other = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield f"diff --git {one} {other}\n"
    if old is None:
        yield "new file mode 100644\n"
    lines = difflib.unified_diff(
        split_lines(old or ""), split_lines(new), "/dev/null" if old is None else one, other
    )
    for line in lines:
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    data = path.encode(errors="surrogateescape")
    if all(0x20 < byte < 0x7F and byte not in b'"\\' for byte in data):
        return path
    return '"' + "".join(chr(b) if 0x20 <= b < 0x7F and b not in b'"\\' else f"\\{b:03o}" for b in data) + '"'

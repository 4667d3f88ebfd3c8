"""A draft of the patch: the chosen edits and new tests, the files that they produce, and their diff."""

import dataclasses
import difflib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from mutascope.fix.codegen.formatting import Layout, layout_of
from mutascope.fix.patch import files
from mutascope.fix.patch.edits import FindingEdit, applied
from mutascope.fix.patch.files import PlacedTest
from mutascope.fix.patch.imports import split_lines
from mutascope.fix.patch.new_tests import NewTest
from mutascope.mutate.generate import Candidate
from mutascope.report.sections.remedies import CAVEAT, Remedy
from mutascope.text import plural


@dataclass(frozen=True, eq=False)
class EditedTest:
    edit: FindingEdit
    #: The keys of the tests that run the edited line. `test` is the name of the first.
    keys: tuple[str, ...]
    test: str
    mutants: tuple[Candidate, ...]


@dataclass(frozen=True)
class PatchDraft:
    #: The text of each test file that can be edited, by path.
    texts: Mapping[str, str]
    #: The texts of the project's files that may state a line length.
    settings: tuple[str, ...] = ()
    edits: tuple[EditedTest, ...] = ()
    tests: tuple[NewTest, ...] = ()

    @functools.cached_property
    def _built(self) -> tuple[dict[str, str], list[PlacedTest]]:
        edits, tests = defaultdict(list), defaultdict(list)
        for each in self.edits:
            edits[each.edit.path].append(each.edit)
        for test in sorted(self.tests, key=lambda test: (test.mutants[0].source.path, test.mutants[0].span)):
            tests[test.host.path].append(test)
        changed, placed = {path: applied(self.texts[path], own) for path, own in edits.items()}, []
        for path, new in tests.items():
            text = changed.get(path, self.texts.get(path, ""))
            changed[path], more = files.add_tests(path, text, new, self.layout(path))
            placed += more
        return changed, placed

    def layout(self, path: str) -> Layout:
        """A new file takes the layout of another test file."""
        return layout_of(self.settings, self.texts.get(path) or max(self.texts.values(), key=len, default=""))

    @property
    def files(self) -> dict[str, bytes]:
        return {path: text.encode() for path, text in self._built[0].items()}

    @property
    def placed(self) -> list[PlacedTest]:
        return self._built[1]

    @property
    def claims(self) -> dict[NewTest | EditedTest, tuple[str, ...]]:
        """Maps each remedy to the keys of the tests that should now kill its mutants."""
        edited: dict[NewTest | EditedTest, tuple[str, ...]] = {each: each.keys for each in self.edits}
        return edited | {each.test: (each.key,) for each in self.placed}

    def without(self, dropped: Collection[NewTest | EditedTest]) -> "PatchDraft":
        edits = tuple(each for each in self.edits if each not in dropped)
        tests = tuple(each for each in self.tests if each not in dropped)
        return dataclasses.replace(self, edits=edits, tests=tests)

    def part(self, path: str) -> "PatchDraft":
        """Returns the part of the draft that kills the survivors of one source file."""
        edits = []
        for each in self.edits:
            if own := tuple(mutant for mutant in each.mutants if mutant.source.path == path):
                edits.append(dataclasses.replace(each, mutants=own))
        tests = (each for each in self.tests if each.mutants[0].source.path == path)
        return dataclasses.replace(self, edits=tuple(edits), tests=tuple(tests))

    def remedies(self) -> list[Remedy]:
        def ids(mutants: Iterable[Candidate]) -> tuple[str, ...]:
            return tuple(each.mutant.id for each in mutants)

        edited = [
            Remedy(each.edit.kind, each.test, each.edit.code(self.texts[each.edit.path]), ids(each.mutants))
            for each in self.edits
        ]
        added = [Remedy(each.test.kind, each.id, each.code, ids(each.test.mutants)) for each in self.placed]
        return edited + added

    def patch(self, prefix: str) -> str:
        count = sum(len(each.mutants) for each in self.claims)
        return git_patch(self.texts, self._built[0], prefix, f"Kill {plural(count, 'surviving mutant')}")


def git_patch(before: Mapping[str, str], after: Mapping[str, str], prefix: str, headline: str) -> str:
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
    old_name = "/dev/null" if old is None else one
    lines = difflib.unified_diff(split_lines(old or ""), split_lines(new), old_name, other)
    for line in lines:
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    data = path.encode(errors="surrogateescape")
    if all(0x20 < byte < 0x7F and byte not in b'"\\' for byte in data):
        return path
    return '"' + "".join(chr(b) if 0x20 <= b < 0x7F and b not in b'"\\' else f"\\{b:03o}" for b in data) + '"'

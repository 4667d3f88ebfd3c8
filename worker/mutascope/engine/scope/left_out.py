"""What a `--since` run does not test: changed code without mutants, and suites that the change removes."""

import ast
import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

from mutascope.engine.checks.runs import has_goldens, has_optimizers, mentions_goldens, mentions_optimizers
from mutascope.engine.project import outline
from mutascope.engine.project.base_settings import table_at
from mutascope.engine.project.catalogue import Catalogue
from mutascope.engine.project.changes import GitChanges
from mutascope.errors import BadInput
from mutascope.mutate.targets import IN_ENVIRONMENT, chosen_among, is_excluded, real_path
from mutascope.project_layout import is_test
from mutascope.report.sections.delta import GOLDEN, OPTIM
from mutascope.settings import Settings, settings_of


def base_suites(settings: Settings, changes: GitChanges) -> tuple[list[str], dict[str, list[str]]]:
    """The suite kinds (golden, optim) present before or after the change, and the removed suites by kind.

    A suite is a table in the settings, or a test file.
    """
    try:
        table = table_at(settings.project, changes.base)[1]
    except BadInput:  # the change may be the one that mends the file
        table = {}
    # Maps each changed test file's path at the base to its current path.
    old_paths = {old: path for path, old in changes.touched.items() if old}
    tests = {old: path for old, path in old_paths.items() if old.endswith(".py") and is_test(old)}

    def gone(kind: str, now: dict[str, object] | None, mentions: Callable[[bytes], bool]) -> list[str]:
        declared = table[kind] if isinstance(table.get(kind), dict) else {}
        return sorted(declared.keys() - (now or {}).keys()) + [
            old
            for old, path in sorted(tests.items())
            if mentions(changes.old(old)) and not (is_test(path) and mentions(changes.on_disk(path)))
        ]

    removed = {
        GOLDEN: gone(GOLDEN, settings.golden, mentions_goldens),
        OPTIM: gone(OPTIM, settings.optim, mentions_optimizers),
    }
    has_now = {GOLDEN: has_goldens(settings), OPTIM: has_optimizers(settings)}
    kinds = [kind for kind, names in removed.items() if names or has_now[kind]]
    return kinds, {kind: names for kind, names in removed.items() if names}


_OTHER_CODE = (
    *(".pyw", ".pyc", ".pyx", ".pxd", ".ipynb", ".so"),
    *(".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh", ".rs"),
)
_OUT_OF_PACKAGE = "this change takes it out of the package, by adding or removing an `__init__.py`"


class LeftOut:
    def __init__(self, settings: Settings, changes: GitChanges, catalogue: Catalogue) -> None:
        self._settings, self._changes, self._catalogue = settings, changes, catalogue
        self._changed = changes.paths
        self._targets = {*catalogue.sources, *catalogue.skipped}
        self._tops = set(map(_top, self._targets))
        self._seen = set(catalogue.paths)
        unchanged = self._seen - self._changed.keys()
        at_base = unchanged.union(filter(None, self._changed.values()), changes.deleted)
        self._base_files = [path for path in at_base if path.endswith(".py")]
        self._base_targets = self._chosen_at_base(settings.mutate)
        #: Files that were mutated at the base and still exist, but that the change takes out of the package.
        self._dropped = (self._base_targets & self._seen) - self._targets - settings.golden_data

    def _chosen_at_base(self, globs: Sequence[str]) -> set[str]:
        return chosen_among(self._settings.project, globs, self._settings.exclude, self._base_files)

    def moved_in(self) -> set[str]:
        """Files that come from a place that is not mutated, so that no run has tested their lines."""
        olds = ((path, self._changed.get(path)) for path in self._catalogue.sources)
        moved = {path: old for path, old in olds if old and old != path and old not in self._base_targets}
        if moved and self._settings.mutate:
            # The change may have edited the globs to follow the files, so those of the base count too.
            with contextlib.suppress(BadInput):
                label, table = table_at(self._settings.project, self._changes.base)
                only_globs = {name: value for name, value in table.items() if name == "mutate"}
                old_settings = settings_of(self._settings.project, label, only_globs, {})
                mutated = self._chosen_at_base(old_settings.mutate)
                return {path for path, old in moved.items() if old not in mutated}
        return set(moved)

    @functools.cached_property
    def unmutable(self) -> dict[str, str]:
        """Why changed code could not be mutated, by path. Any entry fails a review's gates on mutants."""
        catalogue, changed = self._catalogue, self._changed
        found = {}
        for path, reason in catalogue.skipped.items():
            real = real_path(self._settings.project, path)
            # A link to a file that is mutated hides nothing.
            is_changed = not changed.keys().isdisjoint((path, real, *_folders([path])))
            if real not in catalogue.sources and is_changed:
                found[path] = reason
        for folder in _folders(catalogue.sources) & changed.keys():  # git lists a submodule as one path
            found[folder] = "it is a repository of its own, so its changed lines are not known"
        found |= dict.fromkeys(self._dropped & changed.keys(), _OUT_OF_PACKAGE)
        return dict(sorted(found.items()))

    def unchosen(self) -> dict[str, str]:
        """The reasons, by path, for changed code that the settings or the project's layout leave out."""
        handled = self._targets | _folders(self._targets) | self.unmutable.keys()
        reasons = ((path, self._reason(path)) for path in sorted(self._changed.keys() - handled))
        dropped = dict.fromkeys(sorted(self._dropped - self._changed.keys()), _OUT_OF_PACKAGE)
        return {path: reason for path, reason in reasons if reason} | dropped

    def _reason(self, path: str) -> str:
        """Why a changed file is not mutated. Empty for tests, non-code files and formatting-only changes."""
        settings, old = self._settings, self._changed[path]
        is_beside_targets = _top(path) in self._tops
        if path not in self._seen and not is_beside_targets and path in self._changes.untracked:
            return ""  # such as an environment that git does not ignore
        if os.path.isdir(settings.project / path):
            return "" if is_test(f"{path}/") else "it is a submodule or a link to a folder"
        if not path.endswith(".py"):
            return "it is not a Python module" if path.endswith(_OTHER_CODE) and not is_test(path) else ""
        data, was_target = self._changes.on_disk(path), old in self._base_targets
        if is_test(path) and not (was_target or (is_beside_targets and self._serves_product(path, data))):
            return ""
        if not was_target and _is_same_code(self._changes.old(old), data):
            return ""
        if is_test(path):
            return "its name or its folder marks it as a test"
        if is_excluded(settings.project, path, settings.exclude):
            return "the setting `exclude` names it"
        if path in settings.golden_data:
            return "it is the data of a golden suite"
        if path not in self._seen:
            return "it lies in a hidden folder" if re.search(r"(^|/)\.[^/]*/", path) else IN_ENVIRONMENT
        return (
            "the setting `mutate` does not name it"
            if settings.mutate
            else "it lies outside `src` and the packages"
        )

    def _serves_product(self, path: str, data: bytes) -> bool:
        """Whether a file that is named like a test, such as `ab_test.py`, may be product code."""
        name = PurePosixPath(path).stem
        imports = re.compile(rf"^\s*(from|import)\s.*\b{re.escape(name)}\b", re.MULTILINE)
        texts = (source.text for source in self._catalogue.sources.values() if name in source.text)
        return name != "conftest" and (not outline.holds_tests(data) or any(map(imports.search, texts)))


def _top(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _folders(paths: Iterable[str]) -> set[str]:
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}


def _is_same_code(before: bytes, after: bytes) -> bool:
    one, other = outline.parse(before), outline.parse(after)
    try:
        return one is not None and other is not None and ast.dump(one) == ast.dump(other)
    except RecursionError:
        return False

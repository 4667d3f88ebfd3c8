"""Settings from a git ref instead of the working tree, so that a change cannot choose how it is judged."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mutascope import git, settings_file
from mutascope.engine.project.changes import GitChanges
from mutascope.errors import BadInput
from mutascope.mutate.regions import glob_of, widened_if_gone
from mutascope.mutate.targets import matches, python_files
from mutascope.project_layout import is_test
from mutascope.settings import Settings, project_folder, settings_of
from mutascope.text import decode_file

_LINK = b"120000 "


def load_from(project: Path, ref: str, flags: Mapping[str, Any]) -> Settings:
    """Load the settings as they are at `ref`. Command-line flags override them."""
    project = project_folder(project)
    label, trusted = table_at(project, ref)
    file, own = settings_file.read_table(project)
    # Validate the working tree's settings too, since an error in them would break every run after the merge.
    wished = settings_of(project, file, own, {})
    table = dict(trusted)
    for name in ("golden", "optim"):
        if suites := _suites(project, trusted.get(name, {}), own.get(name, {})):
            table[name] = suites
        else:
            table.pop(name, None)
    settings = settings_of(project, label, table, flags)
    if not flags.get("mutate"):
        globs = _matching_globs(project, ref, settings.mutate, wished.mutate)
        settings = dataclasses.replace(settings, mutate=globs)
    overruled = sorted(name for name in {*table, *own} if table.get(name) != own.get(name))
    try:  # compare with the merge base, to list only the settings that this change edited
        before = table_at(project, git.line(project, "merge-base", "--end-of-options", ref, "HEAD") or "")[1]
    except BadInput:
        before = trusted
    altered = tuple(name for name in overruled if own.get(name) != before.get(name))
    return dataclasses.replace(settings, settings_from=ref, overruled=altered, is_as_in_tree=not overruled)


def added_ignore_settings(settings: Settings, base: str) -> list[str]:
    """Name the ignore settings in use to which the working tree's file adds an entry since `base`."""
    if settings.settings_from or not settings.ignore_settings:
        return []
    own = settings_file.read_table(settings.project)[1]
    try:
        before = table_at(settings.project, base)[1]
    except BadInput:
        before = {}

    def is_in(table: Mapping[str, Any], key: str, entry: str) -> bool:
        return entry in (table[key] if isinstance(table.get(key), list) else [table.get(key)])

    return [
        key
        for key, entries in settings.ignore_settings.items()
        if any(is_in(own, key, entry) and not is_in(before, key, entry) for entry in entries)
    ]


def table_at(project: Path, ref: str) -> tuple[str, dict[str, Any]]:
    commit = git.commit_of(project, ref)
    if commit is None:
        raise BadInput(f"--settings-from: git knows no commit {ref!r}. In a shallow clone, fetch it first.")
    for name in settings_file.FILE_NAMES:
        if entry := git.ask(project, "ls-tree", "-l", commit, "--", name):
            label = f"{name} at {ref}"
            if entry.startswith(_LINK) or not entry.split()[3].isdigit():
                raise BadInput(f"{label} is not a plain file.")
            if int(entry.split()[3]) > settings_file.MAX_BYTES:
                raise BadInput(f"{label} is larger than the limit of {settings_file.MAX_BYTES // 2**20} MiB.")
            text = decode_file(git.ask(project, "cat-file", "blob", f"{commit}:./{name}") or b"", label)
            return label, settings_file.parse_table(text, name, label)
    return "", {}


def _suites(project: Path, trusted: Any, own: Mapping[str, Any]) -> Any:
    """Merge the ref's suites with the tree's. A change may add, move or delete a suite, but not loosen it."""
    if not isinstance(trusted, dict):
        return trusted

    def is_gone(suite: Any) -> bool:
        data = suite.get("data") if isinstance(suite, dict) else None
        return isinstance(data, str) and not os.path.exists(project / data)

    suites = dict(own)
    for name, suite in trusted.items():
        if not is_gone(suite):
            suites[name] = suite
        elif name in own:
            suites[name] = {**suite, "data": own[name].get("data", suite["data"])}
    return suites


def _matching_globs(project: Path, ref: str, globs: tuple[str, ...], own: tuple[str, ...]) -> tuple[str, ...]:
    """Adjust the `mutate` globs if the change has deleted or moved all files that one of them matched."""
    files = list(python_files(project)) if globs else []
    globs, own = (tuple(widened_if_gone(project, entry) for entry in each) for each in (globs, own))

    def has_files(entry: str) -> bool:
        glob = glob_of(project, entry)
        return os.path.isfile(project / glob) or any(matches(path, os.path.normpath(glob)) for path in files)

    dead = [os.path.normpath(glob) for glob in globs if not has_files(glob)]
    if not dead:
        return globs
    moved = [
        path
        for path, old in GitChanges(project, ref).paths.items()
        if old and path.endswith(".py") and not is_test(path) and any(matches(old, glob) for glob in dead)
    ]
    # The change's own globs find the files that are new in the moved folder.
    wanted = (*globs, *moved, *own) if moved else globs
    return tuple(filter(has_files, dict.fromkeys(wanted))) or globs

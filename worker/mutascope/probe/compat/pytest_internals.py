"""Private details of pytest. The probe loads this before pytest may be imported, so it never imports it."""

from __future__ import annotations

import functools
import gc
import sys
from typing import Any, Callable


def set_cache_folder(config: Any, folder: str) -> None:
    """Move pytest's cache. `-o cache_dir` would fail under strict settings if the cache plugin is off."""
    config._inicache["cache_dir"] = folder


def is_plain_test(item: Any) -> bool:
    """Whether the item is a test function or method, and not a doctest or a plugin's item."""
    return type(item).__module__ in ("_pytest.python", "_pytest.unittest")


def describe_failures(item: Any, describe: Callable[..., str]) -> None:
    """Replace the rendering of tracebacks, for the test itself and for its fixtures."""
    item.repr_failure = item._repr_failure_py = describe


def fixture_names(item: Any) -> list[str]:
    """The test's fixtures, including those that it requested while it ran."""
    return list(getattr(getattr(item, "_request", None) or item, "fixturenames", ()))


def shared_namespaces(item: Any) -> tuple[list[Any], set[int]]:
    """The attributes and stashes that a test shares with others, and the ids of pytest's own tables there."""
    holders = [item.config, *item.listchain()[:-1]]
    stashes = [getattr(getattr(holder, "stash", None), "_storage", {}) for holder in holders]
    tables = [item.config._inicache, item.session.items, getattr(item.session, "_collection_cache", None)]
    tables += [value for stash in stashes for key, value in stash.items() if id(key) in _own_stash_keys()]
    return [*map(vars, holders), *stashes], set(map(id, tables))


@functools.cache
def _own_stash_keys() -> set[int]:
    modules = (module for name, module in list(sys.modules.items()) if name.startswith("_pytest."))
    values = (value for module in modules for value in vars(module).values())
    return {id(value) for value in values if type(value).__name__ == "StashKey"}


def tear_down_all(session: Any) -> None:
    session._setupstate.teardown_exact(None)


def forget_run(item: Any) -> None:
    """Drop a test's output and the instance of its class, so that it can run again."""
    item._report_sections.clear()
    if getattr(item, "cls", None) and getattr(item, "_obj", None):
        vars(item).pop("_instance", None)
        item._obj = None


def _captures(config: Any) -> list[Any]:
    capturing = getattr(config.pluginmanager.getplugin("capturemanager"), "_global_capturing", None)
    parts = (getattr(capturing, name, None) for name in ("in_", "out", "err"))
    return [part for part in parts if hasattr(part, "targetfd")]


def capture_files(config: Any) -> list[Any]:
    """The files that receive the tests' standard output and error."""
    return [part.tmpfile for part in _captures(config) if part.targetfd in (1, 2)]


def capture_descriptors(config: Any) -> set[int]:
    """The file descriptors that pytest keeps open to capture output."""
    return {number for part in _captures(config) for number in (part.tmpfile.fileno(), part.targetfd_save)}


def raise_unraisable(config: Any) -> None:
    """Collect the garbage and warn about errors in finalizers, as pytest does at its end from 8.4 on."""
    collect = getattr(sys.modules.get("_pytest.unraisableexception"), "collect_unraisable", None)
    if collect and config.pluginmanager.has_plugin("unraisableexception"):
        gc.collect()
        collect(config)


def around_rewrite(around: Callable[[Any, Any, Callable[[], None]], None], tag: str) -> None:
    """Call `around(tree, file, rewrite)` for each module whose assertions pytest is about to rewrite.

    `tag` goes into the names of the bytecode files, so that no other pytest loads them.
    """
    module: Any = sys.modules["_pytest.assertion.rewrite"]
    original = module.rewrite_asserts

    def rewrite_asserts(tree: Any, source: bytes, file: Any = None, *rest: Any, **more: Any) -> None:
        around(tree, file, lambda: original(tree, source, file, *rest, **more))

    module.rewrite_asserts, module.PYC_TAIL = rewrite_asserts, f".{tag}{module.PYC_TAIL}"

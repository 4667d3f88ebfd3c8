"""Tells the engine of each third-party import as it starts, so that the zygote can do it meanwhile."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

from ..channel import Channel
from ..compat import cpython
from ..imports import Spec, around_execution, find_elsewhere
from ..protocol import SlotSetup
from ..system import inside, os
from .callers import callers, is_in_foreign_import
from .late_imports import LateImports
from .tracer import Tracer

#: Tracing is paused while these are imported: it would double the time, and they run no project code then.
_SELF_CONTAINED = {
    "matplotlib",
    "numpy",
    "pandas",
    "pytest",
    "scipy",
    "sklearn",
    "sympy",
    "torch",
    "torchvision",
}


class ImportAnnouncer:
    """A finder for `sys.meta_path`."""

    def __init__(self, channel: Channel, slot: SlotSetup, tracer: Tracer, late_imports: LateImports) -> None:
        self._channel, self._slot, self._tracer, self._late_imports = channel, slot, tracer, late_imports
        self._scratch = os.path.dirname(slot["folder"])
        self._environment = dict(os.environ)
        self._missing: set[str] = set()

    def take_missing(self) -> list[str]:
        """The last parts of the names of the modules that were not found since the last call."""
        missing, self._missing = self._missing, set()
        return sorted(missing)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Spec | None:
        spec = find_elsewhere(self, name, path, target)
        if spec is None:
            self._missing.add(name.rpartition(".")[2])
        elif inside(spec.origin or "", self._slot["root"]):
            self._tracer.resume()  # a library has loaded the project as its plugin
        if spec is None or not self._channel.is_ours or inside(spec.origin or self._scratch, self._scratch):
            return spec
        nearest = list(callers())[:6]
        is_import = any(frame.f_code.co_name == cpython.INNER_IMPORT_FRAME for frame in nearest)
        if is_import and not is_in_foreign_import(self._slot):
            changed = self._changed_variables()
            self._channel.send(
                {"event": "import", "name": name, "origin": spec.origin, "environment": changed}
            )
            self._late_imports.note(name)
            if name.partition(".")[0] in _SELF_CONTAINED:
                around_execution(spec, self._untraced)
        return spec

    @contextlib.contextmanager
    def _untraced(self, module: object) -> Iterator[None]:
        """Pause tracing and the garbage collector, since an import makes many objects and little garbage."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with self._tracer.paused():
                yield
        finally:
            if was_collecting:
                gc.enable()

    def _changed_variables(self) -> dict[str, str | None]:
        now = dict(os.environ)
        return {
            name: now.get(name)
            for name in now.keys() | self._environment.keys()
            if now.get(name) != self._environment.get(name) and self._scratch not in now.get(name, "")
        }

"""What code does beside changing objects: files, output, and the settings of the process."""

from __future__ import annotations

import sys
import zlib
from typing import Any

from .. import writes
from ..compat import torch_internals
from ..state import native_state
from ..system import open, os

_MOST_FILES, _MOST_BYTES = 50, 2**24
#: torch adds this to the warnings of its native code, most of which come only once in a process.
_ONCE = "Triggered internally"
_RANDOM_STATES = {"torch": "get_rng_state", "numpy.random": "get_state", "random": "getstate"}


def settings(environment: dict[str, str]) -> dict[str, Any]:
    """The settings of the process, by the code that reads them. Of `os.environ` it has only what differs."""
    changed = {name: os.environ.get(name) for name, _ in os.environ.items() ^ environment.items()}
    changed.pop("PYTEST_CURRENT_TEST", None)
    found = {f"{name}()": value for name, value in native_state.library_settings().items()}
    return found | {"os.environ": changed, "os.getcwd()": native_state.read(os.getcwd)}


def random_states() -> dict[str, Any]:
    loaded = ((name, getter) for name, getter in _RANDOM_STATES.items() if name in sys.modules)
    return {f"{name}.{getter}()": getattr(sys.modules[name], getter)() for name, getter in loaded}


class WrittenFiles:
    def __init__(self) -> None:
        self._paths: dict[str, None] = {}

    def watch(self) -> None:
        """An audit hook cannot be removed, so this is only for a process that ends after its job."""

        def wrap(writer: Any) -> Any:
            def noting(target: Any, *rest: Any) -> Any:
                self._paths[writes.absolute(target)] = None
                return writer(target, *rest)

            return noting

        sys.addaudithook(self._on_event)
        torch_internals.wrap_file_writer(wrap)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in writes.EVENTS:
            self._paths.update(dict.fromkeys(writes.written_paths(event, arguments)))

    def take(self) -> dict[str, Any]:
        """Describes, by name, each file that was written or removed since the last call."""
        paths, self._paths = list(self._paths), {}
        return {os.path.basename(path): _contents(path) for path in paths[:_MOST_FILES] if path}


def _contents(path: str) -> dict[str, Any]:
    if not os.path.isfile(path):
        return {"exists": os.path.exists(path)}
    with open(path, "rb") as file:
        return {"exists": True, "size": os.path.getsize(path), "checksum": zlib.crc32(file.read(_MOST_BYTES))}


def output(reports: list[Any], warnings: list[Any]) -> dict[str, str]:
    """What pytest has captured of one test. Its last report has the sections of all phases."""
    texts = dict.fromkeys(("stdout", "stderr", "log"), "")
    for title, text in reports[-1].sections if reports else ():
        for kind in texts:
            texts[kind] += text if title.startswith(f"Captured {kind}") else ""
    said = (f"{each.category.__name__}: {each.message}" for each in warnings)
    return texts | {"warnings": "\n".join(text for text in said if _ONCE not in text)}

"""Library functions that open a file in native code, where no audit hook sees it."""

from __future__ import annotations

import functools
from typing import Any, Callable

from .imports import after_import

#: Module, the function's name within it, and the position and keyword of its path.
_WRITERS = (
    ("torch.serialization", "_open_zipfile_writer", 0, "name_or_buffer"),
    ("torch.jit._script", "RecursiveScriptModule.save", 1, "f"),
    ("torch.jit", "save", 1, "f"),
    ("safetensors.torch", "save_file", 1, "filename"),
    ("safetensors.numpy", "save_file", 1, "filename"),
    ("cv2", "imwrite", 0, "filename"),
)


def announce_writes(listener: Callable[[Any], None]) -> None:
    for module, *where in _WRITERS:
        after_import(module, functools.partial(_wrap, listener, *where))


def _wrap(listener: Callable[[Any], None], name: Any, position: Any, keyword: Any, module: Any) -> None:
    owner_name, _, attribute = name.rpartition(".")
    owner = getattr(module, owner_name, None) if owner_name else module
    write = getattr(owner, attribute, None)
    if write is None:
        return

    @functools.wraps(write)
    def announced(*arguments: Any, **keywords: Any) -> Any:
        listener(arguments[position] if position < len(arguments) else keywords.get(keyword))
        return write(*arguments, **keywords)

    setattr(owner, attribute, announced)

"""How a target is built is kept as Python source, which both the check and its script run."""

from __future__ import annotations

import functools
import keyword
import math
import os
import sys
from collections.abc import Mapping
from typing import Any

import torch

from ..text import headline


class Source:
    def __init__(self) -> None:
        self._values: dict[str, Any] = {"torch": torch}
        #: For each name, the line of a script that binds it.
        self.bindings: dict[str, str] = {}
        self.functions: dict[str, str] = {}
        #: Folders of the project that a script needs on its path.
        self.folders: list[str] = []

    def define(self, name: str, parameters: str, *body: str) -> Any:
        self.functions[name] = "\n    ".join((f"def {name}({parameters}):", *body))
        exec(compile(self.functions[name], f"<{name}>", "exec"), self._values)
        return self._values[name]

    def call(self, function: str, positional: list[str], named: Mapping[str, str], rest: str = "") -> str:
        """All as source. `rest` names a dict that overrides `named`."""
        if named and (rest or not all(key.isidentifier() and not keyword.iskeyword(key) for key in named)):
            pairs = [f"{key!r}: {text}" for key, text in named.items()] + [f"**{rest}"] * bool(rest)
            words = [f"**{{{', '.join(pairs)}}}"]
        else:
            words = [f"{key}={text}" for key, text in named.items()] + [f"**{rest}"] * bool(rest)
        return f"{function}({', '.join(positional + words)})"

    def spell_all(self, values: Mapping[str, Any]) -> dict[str, str]:
        return {name: self.spell(value) for name, value in values.items()}

    def spell(self, value: Any, label: str = "") -> str:
        """`label` is where it is imported from, if that is known."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, str, torch.dtype):
            return repr(value)
        if kind in (list, tuple):
            items = ", ".join(map(self.spell, value))
            return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
        if kind is dict:
            return "{" + ", ".join(f"{self.spell(key)}: {self.spell(value[key])}" for key in value) + "}"
        if kind is functools.partial:
            self._values["partial"], self.bindings["partial"] = kind, "from functools import partial"
            parts = [self.spell(each) for each in (value.func, *value.args)]
            return self.call("partial", parts, self.spell_all(value.keywords))
        return next((name for name in self.bindings if self._values[name] is value), "") or self._bind(
            value, label
        )

    def _bind(self, value: Any, label: str) -> str:
        module, _, path = label.partition(":")
        if _lookup(module, path) is not value:
            module, path = str(getattr(value, "__module__", "")), getattr(value, "__qualname__", "")
        if _lookup("torch.optim", path) is value:
            return f"torch.optim.{path}"
        is_importable = _lookup(module, path) is value and module != "__main__"
        name = path.rpartition(".")[2] if is_importable else "given"
        # The script's own functions and variables are in lower case.
        name = name if name[0].isupper() else f"your_{name}"
        while name in self._values:
            name += "_"
        self._values[name] = value
        head, dot, rest = path.partition(".")
        if not is_importable:
            self.bindings[name] = f"{name} = ...  # fill in: {headline(ascii(value), 80)}"
            return name
        self._note_folder(module)
        line = f"from {module} import {head}" + f" as {name}" * (name != head)
        self.bindings[name] = line + f"\n{name} = {name}.{rest}" * bool(dot)
        return name

    def _note_folder(self, module: str) -> None:
        file = getattr(sys.modules[module], "__file__", None) or ""
        depth = module.count(".") + 1 + file.endswith("__init__.py")
        if file and "-packages" not in file:
            folder = os.path.relpath(os.path.join(file, *[os.pardir] * depth))
            self.folders += [folder] * (not folder.startswith(os.pardir) and folder not in self.folders)


def _lookup(module: str, path: str) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), sys.modules[module])
    except (KeyError, AttributeError):
        return None

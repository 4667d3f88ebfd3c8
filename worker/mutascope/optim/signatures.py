"""Reads the parameters of a class or a factory function."""

from __future__ import annotations

import dis
import inspect
import re
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from ..golden.imports import signature_of

#: The class of the `required` marker that old optimizers use as a default, as in `lr=required`.
_REQUIRED = "_RequiredParameter"
_STARRED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Signature:
    """A signature that includes the parameters which a constructor passes on to its base class."""

    def __init__(self, target: Any) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.takes_any = False
        is_class = inspect.isclass(target)
        owners = [each for each in target.__mro__[:-1] if "__init__" in vars(each)] if is_class else [target]
        needs_all = True
        for owner in owners:
            function = owner.__init__ if is_class else owner
            try:
                found = list(signature_of(function).parameters.values())[is_class:]
            except (TypeError, ValueError):
                self.takes_any = True
                break
            for each in found:
                if each.kind not in _STARRED and (needs_all or each.default is not each.empty):
                    self.parameters.setdefault(each.name, each)
            kinds = {each.kind for each in found}
            self.takes_any |= Parameter.VAR_KEYWORD in kinds
            needs_all = needs_all and Parameter.VAR_POSITIONAL in kinds
            if kinds.isdisjoint(_STARRED) or not _unpacks(function):
                break
        # Keyword-only parameters go after the positional ones of the base class.
        ordered = sorted(self.parameters.values(), key=lambda each: each.kind is Parameter.KEYWORD_ONLY)
        self.parameters = {
            each.name: each.replace(default=each.empty) if type(each.default).__name__ == _REQUIRED else each
            for each in ordered
        }

    @property
    def first(self) -> str:
        return next(iter(self.parameters), "")

    @property
    def required(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.default is each.empty]

    def values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the given value or the default of each parameter that has one."""
        defaults = {name: each.default for name, each in self.parameters.items()}
        return {name: value for name, value in {**defaults, **given}.items() if value is not Parameter.empty}

    def find(self, pattern: str) -> str | None:
        return next((name for name in self.parameters if re.fullmatch(pattern, name)), None)


def _unpacks(function: Any) -> bool:
    """Return whether the function unpacks `*` or `**` in a call. Many accept `**kwargs` and ignore them."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and dis.opmap["CALL_FUNCTION_EX"] in code.co_code[::2]

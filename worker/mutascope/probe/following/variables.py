"""Reads the variables of a running function, without running any of the project's code."""

from __future__ import annotations

import inspect
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from ..isolation import project_path
from ..system import module_attributes
from .parts import stored_attributes

_CODE = (ModuleType, type, FunctionType, BuiltinFunctionType, MethodType, staticmethod, classmethod, property)


def is_data(value: Any) -> bool:
    return not issubclass(type(value), _CODE)


def local_variables(frame: FrameType) -> dict[str, Any]:
    """Leaves out the variables that pytest adds to rewrite assertions, whose names are no identifiers."""
    return {name: value for name, value in list(frame.f_locals.items()) if str(name).isidentifier()}


def seen_by(frame: FrameType) -> dict[str, Any]:
    return named_globals(frame.f_code, frame.f_globals) | local_variables(frame)


def arguments(frame: FrameType) -> dict[str, Any]:
    code, variables = frame.f_code, frame.f_locals
    stars = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars]
    return {name: variables[name] for name in names if name in variables}


def operands(frame: FrameType, names: list[str]) -> dict[str, Any]:
    """The values of names such as `self.items`. A name is cut short where an attribute is computed."""
    found, variables = {}, frame.f_locals
    for dotted in names:
        name, *attributes = dotted.split(".")
        space = variables if name in variables else frame.f_globals
        if name not in space:
            continue
        value = space[name]
        for attribute in attributes:
            stored = stored_attributes(value)
            if attribute not in stored:
                break
            name, value = f"{name}.{attribute}", stored[attribute]
        if is_data(value):
            found[name] = value
    return found


def named_globals(code: CodeType, space: dict[str, Any]) -> dict[str, Any]:
    """The global data that the code names, also as an attribute of a class or of a project's module."""
    found = {}
    for name in code.co_names:
        value = space.get(name)
        if name in space and is_data(value) and not callable(value):
            found[name] = value
        elif members := _project_members(value):
            named = (each for each in code.co_names if each in members and is_data(members[each]))
            found.update((f"{name}.{each}", members[each]) for each in named)
    return found


def _project_members(value: Any) -> dict[str, Any]:
    if issubclass(type(value), type):
        return dict(vars(value))
    members = module_attributes(value)
    file = members.get("__file__")
    return members if type(file) is str and project_path(file) else {}

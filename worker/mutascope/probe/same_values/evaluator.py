"""Computes simple expressions without running any code of the project, and without any effect.

It knows names, plain attributes, containers, numbers and the metadata of tensors. For anything else it raises
`Unknown`, which only means that a test has to run.
"""

from __future__ import annotations

import ast
import inspect
import operator
import sys
from collections import OrderedDict, defaultdict
from types import FrameType, GetSetDescriptorType, MethodDescriptorType, ModuleType, SimpleNamespace
from typing import Any, Callable

from ..system import module_attributes


class Unknown(Exception):
    """The value cannot be computed safely."""


_NUMBERS = (bool, int, float)
_ATOMS = (*_NUMBERS, type(None), str, bytes)
_DICTS = (dict, OrderedDict, defaultdict)
_LOOKUPS: tuple[object, ...] = (
    object.__getattribute__,
    ModuleType.__getattribute__,
    SimpleNamespace.__getattribute__,
)
_TENSOR_ATTRIBUTES = {"shape", "ndim", "dtype", "device", "requires_grad", "is_sparse", "is_cuda", "grad"}
_TENSOR_METHODS = {"dim", "size", "numel", "is_complex", "is_floating_point"}
_MOST_ITEMS, _LARGEST_EXPONENT = 100, 10_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip


def is_same(one: Any, other: Any) -> bool:
    """Whether code gives the same results with either. `1` differs from `1.0`, and `0.0` from `-0.0`."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if type(one) is tuple or type(one) is _torch("Size"):
        return len(one) == len(other) and all(map(is_same, one, other))
    return type(one) in _ATOMS and one == other and (type(one) is not float or str(one) == str(other))


def truth(value: Any) -> bool:
    kind = type(value)
    _require(kind in _ATOMS or _is_container(value) or not _defines(kind, "__bool__", "__len__"))
    return bool(value)


class Evaluator:
    """Raises `Unknown`, or the error that the expression itself would raise."""

    def __init__(self, frame: FrameType) -> None:
        self._frame, self._locals = frame, frame.f_locals

    def value(self, node: ast.AST) -> Any:
        _require(type(node) in _HANDLERS)
        return _HANDLERS[type(node)](self, node)

    def condition(self, node: ast.AST) -> bool:
        return truth(self.value(node))

    def _name(self, node: ast.Name) -> Any:
        name, frame = _unmangled(node.id), self._frame
        if name in self._locals:
            return self._locals[name]
        code = frame.f_code
        _require(name not in code.co_varnames + code.co_cellvars + code.co_freevars)
        return frame.f_globals[name] if name in frame.f_globals else frame.f_builtins[name]

    def _attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.value(node.value), _unmangled(node.attr)
        kind = type(owner)
        if _is_tensor(owner):
            is_native = type(inspect.getattr_static(owner, name)) is GetSetDescriptorType
            _require(is_native and name in _TENSOR_ATTRIBUTES and (name != "grad" or owner.is_leaf))
            return getattr(owner, name)
        _require(kind.__getattribute__ in _LOOKUPS)
        try:
            _require(not _defines(type(inspect.getattr_static(owner, name)), "__get__"))
        except AttributeError:  # an `nn.Module` keeps its parameters and buffers apart
            _require(inspect.getattr_static(kind, "__getattr__") is _torch("Module", "torch.nn").__getattr__)
        return getattr(owner, name)

    def _subscript(self, node: ast.Subscript) -> Any:
        container, key = self.value(node.value), self.value(node.slice)
        _require(_is_container(container) and _is_plain(key))
        _require(type(container) not in _DICTS or key in container)  # a `defaultdict` would add it
        return container[key]

    def _slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(map(self.value, node.elts))

    def _list(self, node: ast.List) -> list[Any]:
        return list(map(self.value, node.elts))

    def _unary(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return not self.condition(node.operand)
        operand = self.value(node.operand)
        _require(type(operand) in _NUMBERS)
        return _OPERATORS[type(node.op)](operand)

    def _binary(self, node: ast.BinOp) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        _require(type(left) in _NUMBERS and type(right) in _NUMBERS)
        _require(not isinstance(node.op, ast.Pow) or abs(right) <= _LARGEST_EXPONENT)
        return _OPERATORS[type(node.op)](left, right)

    def _boolean(self, node: ast.BoolOp) -> Any:
        for operand in node.values[:-1]:
            value = self.value(operand)
            if truth(value) is isinstance(node.op, ast.Or):
                return value
        return self.value(node.values[-1])

    def _choice(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.condition(node.test) else node.orelse)

    def _comparison(self, node: ast.Compare) -> bool:
        left = self.value(node.left)
        for relation, operand in zip(node.ops, node.comparators):
            right = self.value(operand)
            if not _holds(relation, left, right):
                return False
            left = right
        return True

    def _call(self, node: ast.Call) -> Any:
        _require(not node.keywords)
        given = list(map(self.value, node.args))
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
            is_known = name in _TENSOR_METHODS if _is_tensor(owner) else (type(owner), name) == (dict, "get")
            if is_known and type(inspect.getattr_static(owner, name)) is MethodDescriptorType:
                _require(all(map(_is_plain, given)))
                return getattr(owner, name)(*given)
        function = self.value(node.func)
        _require(_is_harmless_call(function, given))
        return function(*given)


_HANDLERS: dict[type, Callable[[Evaluator, Any], Any]] = {
    ast.Constant: lambda _, node: node.value, ast.Name: Evaluator._name, ast.Attribute: Evaluator._attribute,
    ast.Subscript: Evaluator._subscript, ast.Slice: Evaluator._slice, ast.Tuple: Evaluator._tuple,
    ast.List: Evaluator._list, ast.UnaryOp: Evaluator._unary, ast.BinOp: Evaluator._binary,
    ast.BoolOp: Evaluator._boolean, ast.IfExp: Evaluator._choice, ast.Compare: Evaluator._comparison,
    ast.Call: Evaluator._call,
}  # fmt: skip


def _require(condition: bool) -> None:
    if not condition:
        raise Unknown


def _unmangled(name: str) -> str:
    """Within a class, the compiler renames a name such as `__x`."""
    _require(not name.startswith("__"))
    return name


def _holds(relation: ast.cmpop, left: Any, right: Any) -> bool:
    if isinstance(relation, (ast.Is, ast.IsNot)):
        # Whether other equal values are one object is up to the compiler.
        _require(any(type(each) in (bool, type(None)) for each in (left, right)))
        return (left is right) is isinstance(relation, ast.Is)
    if isinstance(relation, (ast.In, ast.NotIn)):
        _require(_is_plain(left) and (type(right) in (*_DICTS, set, frozenset) or _is_plain(right)))
        return (left in right) is isinstance(relation, ast.In)
    _require(_is_plain(left) and _is_plain(right))
    return bool(_OPERATORS[type(relation)](left, right))


def _is_harmless_call(function: Any, given: list[Any]) -> bool:
    if function is len:
        return _is_container(given[0])
    if function is isinstance:
        subject, kinds = given[0], given[1] if type(given[1]) is tuple else [given[1]]
        is_ordinary = _is_plain(subject) or _is_container(subject) or _is_tensor(subject)
        return is_ordinary and all(type(kind) is type or kind is _torch("Tensor") for kind in kinds)
    if function is _torch("is_complex") or function is _torch("is_floating_point"):
        return all(map(_is_tensor, given))
    return any(function is each for each in (abs, min, max, int, float)) and all(map(_is_plain, given))


def _torch(name: str, module: str = "torch") -> Any:
    """A member of torch. If the project does not use torch, an object that is equal to no other."""
    return module_attributes(sys.modules.get(module)).get(name, object())


def _defines(kind: type, *names: str) -> bool:
    return any(name in vars(base) for base in kind.__mro__ for name in names)


def _is_tensor(value: Any) -> bool:
    """Subclasses and function modes may run any code when a tensor is looked at."""
    is_tensor = type(value) is _torch("Tensor") or type(value) is _torch("Parameter", "torch.nn")
    return is_tensor and not _torch("has_torch_function", "torch.overrides")((value,))


def _is_container(value: Any) -> bool:
    return type(value) in (tuple, list, str, set, frozenset, *_DICTS) or type(value) is _torch("Size")


def _is_plain(value: Any) -> bool:
    """Whether comparing and hashing it runs only the code of Python or torch."""
    kind = type(value)
    if kind in _ATOMS or kind is _torch("dtype") or kind is _torch("device"):
        return True
    if kind is slice:
        return _is_plain((value.start, value.stop, value.step))
    is_sequence = kind in (tuple, list) or kind is _torch("Size")
    return is_sequence and len(value) <= _MOST_ITEMS and all(map(_is_plain, value))

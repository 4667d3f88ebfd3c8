"""Infers whether a value is an array, from imports, annotations, assignments, uses and names."""

import re
from enum import Enum, auto

import libcst as cst

from mutascope.mutate.names import SiteBinding, bindings, imports, is_reference, meaning
from mutascope.mutate.operators import full_name
from mutascope.mutate.tree import Site, cached_per_site, dotted
from mutascope.syntax import queries

from . import array_names
from .nodes import attribute, constant, integer, sides, sign, string
from .words import all_words, function_name, label, words


class ValueKind(Enum):
    ARRAY = auto()
    NUMBER = auto()
    #: Text, a container, a shape, or an object of a library that has nothing to do with arrays.
    OTHER = auto()
    UNKNOWN = auto()


#: An operation on two kinds of value gives the kind that comes first here.
_PRECEDENCE = (ValueKind.ARRAY, ValueKind.OTHER, ValueKind.UNKNOWN, ValueKind.NUMBER)
_GIVE_NUMBERS = ("builtins.len", "builtins.int", "builtins.float", "builtins.round")
_WRITTEN_OUT = (
    cst.BaseString, cst.List, cst.Tuple, cst.Set, cst.Dict, cst.ListComp, cst.SetComp, cst.DictComp,
    cst.GeneratorExp, cst.Lambda,
)  # fmt: skip


def library_of(name: str) -> str:
    """Returns "torch", "numpy" or "jax" for a dotted name in that library or its ecosystem, or else ""."""
    return array_names.LIBRARIES.get(name.partition(".")[0], "")


@cached_per_site
def _modules(root: Site) -> set[str]:
    """Returns the top-level modules that the file imports or, if it has no imports, refers to."""
    owners = (site for site in root.walk() if type(site.node) is cst.Name and site.field == "value")
    return {name.partition(".")[0] for name in list(map(meaning, imports(root))) or map(full_name, owners)}


@cached_per_site
def libraries(root: Site) -> frozenset[str]:
    return frozenset(filter(None, map(library_of, _modules(root))))


@cached_per_site
def has_tables(root: Site) -> bool:
    """Whether the file uses data frames, which share many method names with arrays."""
    return not array_names.TABLE_LIBRARIES.isdisjoint(_modules(root))


@cached_per_site
def _is_ml(root: Site) -> bool:
    if libraries(root) or "einops" in _modules(root):
        return True
    operations = (site for site in root.walk() if sign(site) == "@" or type(site.node) is cst.Call)
    return any(map(_implies_arrays, operations))


def _implies_arrays(site: Site) -> bool:
    """Whether a call or an `@` shows array code, in a file that imports no array library."""
    root, node = site.tree.root, site.node
    if not isinstance(node, cst.Call):
        return not has_tables(root)
    if not isinstance(node.func, cst.Attribute):
        return False
    name, receiver = node.func.attr.value, site.child("func").child("value")
    if not _is_unmistakable(node):
        named = all_words(receiver)
        if name not in array_names.ARRAY_METHODS or has_tables(root) or named & array_names.OTHER_WORDS:
            return False
        # Sockets, streams and finalizers have a `detach` method too.
        is_detached = name == "detach" and not node.args and _modules(root).isdisjoint(array_names.DETACHING)
        has_integer = any(integer(each.children[0]) is not None for each in site.each("args"))
        has_axis = _has(node, "axis") or (name in ("sum", "mean", "argmax", "cumsum") and has_integer)
        if not (is_detached or has_axis or named & array_names.ARRAY_WORDS):
            return False
    return _plain_kind(receiver) is not ValueKind.OTHER


def in_ml_file(site: Site) -> bool:
    """Whether the file imports an array library, or calls methods that only arrays and models have."""
    return _is_ml(site.tree.root)


def _has(call: cst.Call, *keywords: str) -> bool:
    return any(argument.keyword and argument.keyword.value in keywords for argument in call.args)


def _is_unmistakable(call: cst.Call) -> bool:
    name = call.func.attr.value if isinstance(call.func, cst.Attribute) else ""
    if name in array_names.TENSOR_METHODS or name in array_names.TRAINING_METHODS:
        return True
    if name in ("float", "half", "double"):
        return not call.args
    if name == "transpose":
        return len(call.args) > 1
    return name in array_names.ARRAY_METHODS and _has(call, "dim", "keepdim", "keepdims", "unbiased")


def kind(site: Site) -> ValueKind:
    found = _plain_kind(site)
    if found is ValueKind.UNKNOWN and isinstance(site.node, cst.Name):
        function = site.enclosing(cst.FunctionDef)
        return ValueKind.ARRAY if function and site.node.value in _used_as_arrays(function) else found
    return found


def _plain_kind(site: Site) -> ValueKind:
    memory, key = site.tree.memory, (_plain_kind, site)
    if key not in memory:
        memory[key] = ValueKind.UNKNOWN  # stops the recursion on `x = f(x)`
        memory[key] = _infer(site)
    found: ValueKind = memory[key]
    return found


def is_array(site: Site) -> bool:
    """Whether the value is known to be an array, or is named like one in a file of array code."""
    found = kind(site)
    if found is not ValueKind.UNKNOWN or not in_ml_file(site) or has_tables(site.tree.root):
        return found is ValueKind.ARRAY
    if sign(site):
        return any(map(is_array, sides(site)))
    if isinstance(site.node, cst.UnaryOperation):
        return is_array(site.child("expression"))
    if isinstance(site.node, cst.Call) and isinstance(site.node.func, cst.Attribute):
        method = site.child("func")
        return attribute(method) in array_names.ARRAY_METHODS and is_array(method.child("value"))
    for bound in (binding.site for binding in bindings(site)):
        if bound.parent and bound.parent.children[1:2] == [bound] and function_name(bound) == "forward":
            return True
    named = queries.words(label(site))
    if not named or named[0] in ("n", "num", "is", "use", "has"):
        return False
    return named[-1] in array_names.ARRAY_WORDS


def may_be_array(site: Site) -> bool:
    found = kind(site)
    return found is ValueKind.ARRAY or (
        found is ValueKind.UNKNOWN and not words(site) & array_names.OTHER_WORDS
    )


def _infer(site: Site) -> ValueKind:
    node = site.node
    if isinstance(node, _WRITTEN_OUT):
        return ValueKind.OTHER
    if isinstance(node, cst.BaseNumber) or constant(site) in ("True", "False"):
        return ValueKind.NUMBER
    if isinstance(node, cst.Call):
        return _result(site, node)
    if isinstance(node, cst.UnaryOperation):
        return kind(site.child("expression"))
    if isinstance(node, (cst.BinaryOperation, cst.IfExp)):
        parts = sides(site) if sign(site) else (site.child("body"), site.child("orelse"))
        kinds = set(map(kind, parts))
        if sign(site) == "@":
            kinds.add(ValueKind.ARRAY)
        return min(kinds, key=_PRECEDENCE.index)
    if isinstance(node, cst.Subscript):
        return _element(site, node)
    if is_foreign(full_name(site)):
        return ValueKind.NUMBER if full_name(site).startswith("math.") else ValueKind.OTHER
    if found := bindings(site):
        kinds = set(map(_bound, found)) - {ValueKind.UNKNOWN}
        if ValueKind.ARRAY in kinds:
            return ValueKind.ARRAY
        return kinds.pop() if len(kinds) == 1 else ValueKind.UNKNOWN
    if isinstance(node, cst.Attribute):
        name, owner = node.attr.value, kind(site.child("value"))
        if name in ("shape", "dtype", "device", "ndim"):
            return ValueKind.NUMBER if name == "ndim" else ValueKind.OTHER
        is_view = owner is ValueKind.ARRAY and name in ("T", "mT", "data", "real", "imag")
        if is_view or name == "grad":
            return ValueKind.ARRAY
        if _is_table(site):
            return ValueKind.OTHER
    return ValueKind.UNKNOWN


def is_foreign(name: str) -> bool:
    return name.partition(".")[0] in array_names.FOREIGN


def _is_table(site: Site) -> bool:
    """Whether this is a column of a data frame, or an indexer such as `loc`."""
    owner = site.child("value")
    is_frame = bool(words(owner) & {"df", "dataframe"}) or (
        kind(owner) is ValueKind.OTHER and has_tables(site.tree.root)
    )
    return is_frame and label(site) != "values"


def _element(site: Site, node: cst.Subscript) -> ValueKind:
    owner = site.child("value")
    if label(owner) == "shape":
        return ValueKind.OTHER if isinstance(node.slice[0].slice, cst.Slice) else ValueKind.NUMBER
    if _is_table(site):
        return ValueKind.OTHER
    has_slice = any(isinstance(each.slice, cst.Slice) for each in node.slice)
    if len(node.slice) > 1 and has_slice and label(owner) not in ("loc", "iloc"):
        return ValueKind.ARRAY
    is_item = kind(owner) is ValueKind.ARRAY and label(site) == label(owner)
    return kind(owner) if has_slice or is_item else ValueKind.UNKNOWN


def _result(site: Site, node: cst.Call) -> ValueKind:
    func = site.child("func")
    full = full_name(func)
    name = (full or dotted(node.func)).rpartition(".")[2]
    if library_of(full):
        if name in array_names.NOT_ARRAYS or (name[:1].isupper() and name not in ("Tensor", "Parameter")):
            return ValueKind.UNKNOWN
        return ValueKind.UNKNOWN if ".tree" in full or full.startswith(("optax", "flax")) else ValueKind.ARRAY
    if full.startswith("math.") or full in _GIVE_NUMBERS:
        return ValueKind.NUMBER
    if full in ("copy.copy", "copy.deepcopy") and node.args:
        return kind(site.child("args").child("value"))
    if full:
        is_plain = full.startswith("builtins.") and name in array_names.PLAIN_TYPES
        is_open = full.startswith(("functools.", "typing.", "pickle.", "operator."))
        return ValueKind.OTHER if is_plain or (is_foreign(full) and not is_open) else ValueKind.UNKNOWN
    if not isinstance(node.func, cst.Attribute):
        return ValueKind.UNKNOWN
    owner = kind(func.child("value"))
    if name in ("item", "numel", "dim", "size"):
        return ValueKind.OTHER if name == "size" and not node.args else ValueKind.NUMBER
    stays_other = owner is ValueKind.OTHER and name not in ("get", "pop", "to_numpy")
    if name in array_names.TEXT_METHODS or stays_other:
        return ValueKind.OTHER
    is_tensor = _is_unmistakable(node) and name not in array_names.TRAINING_METHODS
    return ValueKind.ARRAY if is_tensor or owner is ValueKind.ARRAY else ValueKind.UNKNOWN


def _bound(binding: SiteBinding) -> ValueKind:
    for annotation in binding.site.each("annotation"):
        named = {inner.node.value for inner in annotation.walk() if isinstance(inner.node, cst.Name)}
        named |= {name for inner in annotation.walk() for name in re.findall(r"\w+", string(inner) or "")}
        if named & array_names.PLAIN_TYPES:
            is_either = "Union" in named and named & array_names.ARRAY_TYPES
            return ValueKind.UNKNOWN if is_either else ValueKind.OTHER
        if named & array_names.ARRAY_TYPES:
            return ValueKind.UNKNOWN if named & {"float", "int"} else ValueKind.ARRAY
        if named & {"int", "float", "bool"}:
            return ValueKind.NUMBER
        full_names = map(full_name, annotation.walk())
        if any(is_foreign(name) and not name.startswith("typing") for name in full_names):
            return ValueKind.OTHER
    if getattr(binding.site.node, "star", "") in ("*", "**"):
        return ValueKind.OTHER
    value = binding.value or binding.site.first("default")
    return kind(value) if value else ValueKind.UNKNOWN


@cached_per_site
def _used_as_arrays(function: Site) -> set[str]:
    found = set()
    for site in function.walk():
        user = site.parent
        if not isinstance(site.node, cst.Name) or not is_reference(site) or not user:
            continue
        if isinstance(user.node, cst.Attribute):
            name, call = user.node.attr.value, user.parent_node
            is_sure = isinstance(call, cst.Call) and user.field == "func" and _is_unmistakable(call)
            is_sure = is_sure or (name in ("shape", "ndim", "dtype") and not has_tables(site.tree.root))
            is_sure = is_sure and name not in array_names.TRAINING_METHODS
        elif isinstance(user.node, cst.Arg) and user.parent and isinstance(user.parent.node, cst.Call):
            full = full_name(user.parent.child("func"))
            name, place = full.rpartition(".")[2], user.parent.children.index(user)
            is_first = place == 1 and name in array_names.TAKE_ARRAYS
            is_taken = is_first or (place < 3 and name in array_names.TAKE_TWO_ARRAYS)
            is_sure = is_taken and bool(library_of(full)) and not user.node.keyword
        else:
            is_sure = sign(user) == "@"
        if is_sure and not full_name(site):
            found.add(site.node.value)
    return found

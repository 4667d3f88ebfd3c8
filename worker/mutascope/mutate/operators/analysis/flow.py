"""Finds out where gradients flow, and which tensors are shared with other code."""

from bisect import bisect_left

import libcst as cst

from mutascope.mutate.names import SiteBinding, bindings, is_own_attribute, scope_of
from mutascope.mutate.operators import full_name
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from .calls import CallSite, call_at, makers
from .nodes import attribute, code, constant, items, occurrences, sides, sign, start, statement_of, targets
from .words import label, split, words

_VIEWS = vocabulary("""
    view reshape view_as reshape_as transpose permute t squeeze unsqueeze flatten ravel contiguous detach
    to type type_as float half double cpu cuda narrow asarray as_tensor from_numpy numpy swapaxes
""")
_PARAMETERS = vocabulary("p param params parameter parameters weight weights bias")


def stops_gradients(site: Site) -> bool:
    """Whether a `with` item or a decorator turns autograd off, as `torch.no_grad()` does."""
    call = call_at(site)
    full = call.full if call else full_name(site)
    flags = [constant(each) for each in call.arguments] if call else []
    name = full.rpartition(".")[2] if full.startswith("torch.") else ""
    if name == "set_grad_enabled":
        return flags == ["False"]
    return name in ("no_grad", "inference_mode") and "False" not in flags


def is_without_gradients(site: Site) -> bool:
    for outer, field in site.upwards():
        if field == "body":
            guards = [each.children[0] for each in (*outer.each("items"), *outer.each("decorators"))]
            if any(call and call.full == "torch.enable_grad" for call in map(call_at, guards)):
                return False
            if any(map(stops_gradients, guards)):
                return True
    return False


def is_in_place(call: CallSite) -> bool:
    return call.name.endswith("_") and not call.name.endswith("__")


def is_raw_data(site: Site) -> bool:
    """Whether this is `p.data`, whose changes autograd does not track."""
    return attribute(site) == "data" and not is_own_attribute(site)


def is_leaf(site: Site) -> bool:
    """Whether this looks like a trained parameter, which autograd forbids changing in place."""
    while isinstance(site.node, cst.Subscript):
        site = site.child("value")
    if is_raw_data(site):
        return False
    named = split(label(site))
    return bool(named and named[-1] in _PARAMETERS) or any(call.name == "Parameter" for call in makers(site))


def last_binding(name: Site) -> SiteBinding | None:
    """Returns the last binding of a name that has surely run before this use of it."""
    if not isinstance(name.node, cst.Name):
        return None
    statement, around = statement_of(name), {outer for outer, _ in name.upwards()}
    found = bindings(name)
    for binding in reversed(found[: bisect_left(found, start(name), key=lambda each: start(each.site))]):
        line = binding.site.parent
        is_passed = line is not None and line.parent in around
        is_sure = is_passed or not isinstance(binding.site.node, cst.BaseSmallStatement)
        if is_sure and binding.site is not statement:
            return binding
    return None


def is_shared(site: Site) -> bool:
    """Whether a caller, object or container also holds this tensor, unlike a newly computed one."""
    if isinstance(site.node, cst.Name):
        binding = last_binding(site)
        if not binding or isinstance(binding.site.node, cst.AugAssign):
            return False
        values = binding.site.each("value")
        return not values or all(map(is_shared, items(values[0]) or values))
    if call := call_at(site):
        return is_view(call) and call.subject is not None and is_shared(call.subject)
    if isinstance(site.node, cst.Subscript):
        index = (value for part in site.each("slice") for value in part.child("slice").children)
        if any(isinstance(each.node, cst.Comparison) or "mask" in words(each) for each in index):
            return False  # indexing with a mask makes a copy
        owner = site.child("value")
        if isinstance(owner.node, (cst.Name, cst.Call)):
            return label(site) != label(owner) or is_shared(owner)
    return isinstance(site.node, (cst.Attribute, cst.Subscript))


def is_view(call: CallSite) -> bool:
    return call.name in _VIEWS


def is_read_later(name: Site) -> bool:
    """Whether a later statement reads the variable before it is reassigned."""
    statement = statement_of(name)
    if any(code(inner) == code(name) for each in targets(statement) for inner in items(each) or [each]):
        return False
    if isinstance(statement.node, cst.Return):
        return False
    is_simple = isinstance(statement.node, cst.BaseSmallStatement)
    end = name.tree.span(statement.node)[1] if is_simple else start(name) + 1
    later = next((each for each in occurrences(scope_of(statement), name) if start(each) >= end), None)
    if not later:
        return False
    rebinding = statement_of(later)
    is_rebound = isinstance(rebinding.node, cst.Assign) and later in targets(rebinding)
    return not is_rebound or any(occurrences(rebinding.child("value"), name))


def is_residual(site: Site) -> bool:
    """Whether this is a residual connection, such as `x + f(x)`."""
    if sign(site) != "+":
        return False
    one, other = sides(site)
    return any(label(a) and call_at(b) and any(occurrences(b, a)) for a, b in ((one, other), (other, one)))

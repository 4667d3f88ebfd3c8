"""Normalises calls, so that operators can treat `torch.sum(x, 1)` and `x.sum(dim=1)` alike."""

from dataclasses import dataclass

import libcst as cst

from mutascope.mutate.names import bindings
from mutascope.mutate.operators import full_name
from mutascope.mutate.tree import Site, cached_per_site

from . import array_names
from .kinds import ValueKind, has_tables, in_ml_file, is_foreign, kind, libraries, library_of, may_be_array
from .nodes import attribute
from .words import all_words, label


@dataclass(frozen=True)
class CallSite:
    site: Site
    #: The function's own name, whatever it was imported as.
    name: str
    #: The dotted name with its module, if the function is imported or built in. Otherwise empty.
    full: str
    #: The object that a method is called on.
    receiver: Site | None
    #: The receiver, then the positional arguments up to the first `*`.
    operands: tuple[Site, ...]
    keywords: dict[str, Site]
    #: Whether the call has `*` or `**`, which may hold any argument.
    is_open: bool

    def argument(self, position: int | None, *names: str) -> Site | None:
        """Finds an argument by position or by keyword. A method's receiver is at position 0."""
        if position is not None and position < len(self.operands):
            return self.operands[position]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    @property
    def subject(self) -> Site | None:
        return self.argument(0, "input", "x", "a", "tensor", "logits")

    @property
    def arguments(self) -> list[Site]:
        return [argument.child("value") for argument in self.site.each("args")]

    @property
    def library(self) -> str:
        return library_of(self.full)

    @property
    def is_foreign(self) -> bool:
        """Whether the function is built in, or comes from a library that has nothing to do with arrays."""
        return self.full.startswith("builtins.") or is_foreign(self.full)

    @property
    def builders(self) -> list["CallSite"]:
        """The calls that may have made the callee, such as `nn.ReLU()` for `self.act(x)`."""
        func = self.site.child("func")
        return [each for each in (*makers(func), call_at(func)) if each]

    @property
    def is_on_arrays(self) -> bool:
        """Whether it calls a function of an array library, or a method of a likely array."""
        if not self.receiver:
            return bool(self.library)
        if label(self.receiver) in ("self", "cls") or "super" in all_words(self.receiver):
            return False
        if kind(self.receiver) is ValueKind.ARRAY or kind(self.site) is ValueKind.ARRAY:
            return True
        is_shared = self.name not in ("clone", "detach") and has_tables(self.site.tree.root)
        return may_be_array(self.receiver) and in_ml_file(self.site) and not is_shared

    @property
    def dialect(self) -> str:
        """The library whose API the call follows: "torch", "numpy", "jax", or "" if unknown."""
        if self.library:
            return self.library
        if self.keywords.keys() & {"dim", "keepdim", "unbiased"} or self.name in _TORCH_ONLY:
            return "torch"
        if self.keywords.keys() & {"axis", "keepdims", "ddof"}:
            used = libraries(self.site.tree.root)
            return next((library for library in ("jax", "numpy", "torch") if library in used), "numpy")
        return dialect_of(self.receiver or self.site)


_TORCH_ONLY = array_names.TENSOR_METHODS - {"swapaxes"} | {"clone", "detach", "float", "pow", "mul", "div"}
_EXPANDING = ("expand_dims", "broadcast_to", "unsqueeze")


@cached_per_site
def call_at(site: Site) -> CallSite | None:
    if not isinstance(site.node, cst.Call):
        return None
    func = site.child("func")
    full = full_name(func)
    receiver = func.child("value") if attribute(func) and not full else None
    operands, keywords, is_open = [receiver] if receiver else [], {}, False
    for node, argument in zip(site.node.args, site.each("args"), strict=True):
        is_open = is_open or bool(node.star)
        if node.keyword:
            keywords[node.keyword.value] = argument.child("value")
        elif not is_open:
            operands.append(argument.child("value"))
    name = full.rpartition(".")[2] or attribute(func) or label(func)
    return CallSite(site, name, full, receiver, tuple(operands), keywords, is_open)


def called(site: Site | None, *names: str) -> CallSite | None:
    call = call_at(site) if site else None
    return call if call and call.name in names else None


def array_call(site: Site | None, *names: str) -> CallSite | None:
    call = called(site, *names)
    return call if call and call.is_on_arrays else None


def consumer(site: Site) -> CallSite | None:
    """The call that takes a value as its receiver or as an argument."""
    user = site.parent
    if not user or not user.parent or site.field != "value":
        return None
    is_taken = isinstance(user.node, cst.Arg) or (attribute(user) and user.field == "func")
    return call_at(user.parent) if is_taken else None


def chain(site: Site) -> list[CallSite]:
    """The calls of `a.b().c()`, from the last to the first."""
    call = call_at(site)
    return [call, *(chain(call.receiver) if call.receiver else ())] if call else []


def origin(site: Site) -> Site:
    """Strips method calls and unary operators: returns `mask` for `~mask.unsqueeze(1).float()`."""
    while True:
        call = call_at(site)
        if call and call.receiver and label(call.receiver) != "self":
            site = call.receiver
        elif call and call.library and call.name in _EXPANDING and call.subject:
            site = call.subject
        elif isinstance(site.node, cst.UnaryOperation):
            site = site.child("expression")
        else:
            return site


def makers(site: Site) -> list[CallSite]:
    """Returns the calls whose results are assigned to a name or to an attribute of `self`."""
    values = (binding.value for binding in bindings(site) if binding.value)
    return [call for value in values for call in map(call_at, _branches(value)) if call]


def _branches(site: Site) -> list[Site]:
    if isinstance(site.node, cst.IfExp):
        return [*_branches(site.child("body")), *_branches(site.child("orelse"))]
    return [site]


def dialect_of(site: Site) -> str:
    """Returns the library that a value comes from, or else the main one that the file uses."""
    calls = chain(site) + makers(origin(site))
    for call in calls:
        if call.name in ("numpy", "astype") and "jax" not in libraries(site.tree.root):
            return "numpy"
        if call.library or call.name in _TORCH_ONLY:
            return call.library or "torch"
    for binding in bindings(origin(site)):
        for inner in (inner for note in binding.site.each("annotation") for inner in note.walk()):
            if library := library_of(full_name(inner)):
                return library
    used = libraries(site.tree.root) or _implied_libraries(site.tree.root)
    return next((library for library in ("torch", "jax", "numpy") if library in used), "")


@cached_per_site
def _implied_libraries(root: Site) -> frozenset[str]:
    """Guesses the libraries from the methods that are called, for a file that imports none."""
    calls = [call for call in map(call_at, root.walk()) if call and call.receiver]
    is_torch = any(call.name in _TORCH_ONLY or "dim" in call.keywords for call in calls)
    return frozenset(["torch"] if is_torch else [])

"""Builds edits that rename a call, bypass it, or add and remove its arguments."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings, spelling
from mutascope.mutate.operators import Edit
from mutascope.mutate.operators.analysis.calls import CallSite, call_at, chain
from mutascope.mutate.operators.edits import ATOM, comments_in, keep, replace, skip, span, splice, text
from mutascope.mutate.tree import Site, dotted

_TO_COMMA = re.compile(r"(?:\s|\\|#[^\r\n]*[\r\n])*,")
_BREAK = re.compile(r"[ \t]*(\r\n?|\n)[ \t]*")


def remove(item: Site, variant: str = "") -> Edit:
    """Takes an argument or an item of `with` out of its list, with one comma."""
    assert item.parent
    source, siblings = item.tree.source.text, item.parent.each(item.field)
    low, high = item.tree.span(item.node)
    place = siblings.index(item)
    before = item.tree.span(siblings[place - 1].node)[1] if place else low
    comma = _TO_COMMA.match(source, high)
    if item is siblings[-1] and not comments_in(item, (before, comma.end() if comma else high)):
        return Edit((before, comma.end() if comma and not place else high), "", variant)
    if comma:
        high = comma.end()
        ending = _BREAK.match(source, high) if _BREAK.search(source, before, low) or not place else None
        high = ending.end() if ending else high + source.startswith(" ", high)
    return Edit((low, high), comments_in(item, (low, high)), variant)


def drop(value: Site, variant: str = "") -> Edit:
    """Removes the argument that has this value from its call."""
    assert value.parent
    return remove(value.parent, variant)


def add(call: CallSite, argument: str) -> Iterator[Edit]:
    """Appends an argument, unless the call has a `*` or `**` that may already pass it."""
    site, given = call.site, call.site.each("args")
    if call.is_open or any(isinstance(value.node, cst.GeneratorExp) for value in call.arguments):
        return
    closing = site.tree.span(site.node)[1] - 1
    end = site.tree.span(given[-1].node)[1] if given else closing
    if end == closing:
        yield Edit((end, end + 1), f", {argument})" if given else f"{argument})")
    else:
        yield splice(site, ((end, end), f", {argument}"))


def rename(call: CallSite, name: str) -> Iterator[Edit]:
    """Calls another function of the same module, or another method, without adding an import."""
    func = call.site.child("func")
    if isinstance(func.node, cst.Attribute):
        yield replace(func.child("attr"), name)
    elif spelt := spelling(func, f"{call.full.rpartition('.')[0]}.{name}"):
        yield replace(func, spelt)
    else:
        yield from as_method(call, name)


def as_method(call: CallSite, name: str) -> Iterator[Edit]:
    """Rewrites a function call as a method call, such as `torch.add(x, y)` as `x.add_(y)`."""
    if call.receiver:
        yield from rename(call, name)
    elif call.operands:
        rest = ", ".join(call.site.tree.text(each.node) for each in call.site.each("args")[1:])
        yield replace(call.site, f"{text(call.operands[0], ATOM)}.{name}({rest})")


def bypass(call: CallSite) -> Iterator[Edit]:
    """Replaces a call by its first operand, or by `pass` if the call is a whole statement."""
    if call.site.stands_alone and not (call.receiver and chain(call.receiver)):
        yield skip(call.site)
    elif call.subject:
        yield keep(call.site, call.subject)


def requote(site: Site, content: str) -> Edit:
    assert isinstance(site.node, cst.SimpleString)
    return Edit(span(site), f"{site.node.prefix}{site.node.quote}{content}{site.node.quote}")


def keyword_of(value: Site) -> tuple[CallSite, str] | None:
    """Returns the call and the keyword, if the value is a keyword argument."""
    argument = value.parent
    if argument and isinstance(argument.node, cst.Arg) and argument.node.keyword and argument.parent:
        call = call_at(argument.parent)
        return (call, argument.node.keyword.value) if call and value.field == "value" else None
    return None


def is_optional(call: CallSite, keyword: str) -> bool | None:
    """Whether a keyword is optional for a callee that this file defines. None if that is unknown."""
    found = [binding.site for binding in bindings(call.site.child("func"))]
    if len(found) != 1 or not isinstance(found[0].node, (cst.FunctionDef, cst.ClassDef)):
        return None
    function = found[0]
    if isinstance(function.node, cst.ClassDef):
        members = function.child("body").children
        constructors = [each for each in members if dotted(getattr(each.node, "name", None)) == "__init__"]
        if not constructors:  # a dataclass, or a class that inherits its constructor
            for field in (each.node for line in members for each in line.children):
                if isinstance(field, cst.AnnAssign) and dotted(field.target) == keyword:
                    return field.value is not None
            return None
        function = constructors[0]
    for parameter in function.child("params").children:
        if isinstance(parameter.node, cst.Param) and parameter.node.name.value == keyword:
            return parameter.node.default is not None
    return True if function.child("params").each("star_kwarg") else None


def default_of(value: Site) -> Site | None:
    """Returns the default of the parameter that a name, or an attribute of `self`, comes from."""
    found = bindings(value)
    found = [*found, *(inner for each in found if each.value for inner in bindings(each.value))]
    return next((default for each in found for default in each.site.each("default")), None)

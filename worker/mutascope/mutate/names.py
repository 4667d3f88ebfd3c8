"""Resolves names in a libcst tree to their imports, parameters or assignments, by Python's scope rules."""

import builtins
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from mutascope.mutate.tree import Site, cached_per_site, dotted

#: The usual meanings of names, assumed where the file does not bind them, as after a star import.
_CUSTOMARY = {
    "np": "numpy", "jnp": "jax.numpy", "nn": "torch.nn", "F": "torch.nn.functional", "lax": "jax.lax",
    "dist": "torch.distributed",
    **{name: name for name in ("torch", "numpy", "jax", "optax", "flax", "einops", "math", "copy")},
}  # fmt: skip
_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_PATTERNS = (cst.Tuple, cst.List, cst.Element, cst.StarredElement)
_BINDERS = {
    cst.AssignTarget: "target", cst.AnnAssign: "target", cst.AugAssign: "target", cst.NamedExpr: "target",
    cst.For: "target", cst.CompFor: "target", cst.AsName: "name", cst.MatchAs: "name",
}  # fmt: skip


class SiteBinding(NamedTuple):
    #: The parameter, definition, assignment, loop or import that binds the name.
    site: Site
    #: The expression that is assigned to the name, if there is one.
    value: Site | None = None
    imported: str = ""


@cached_per_site
def scope_of(site: Site) -> Site:
    """The function, class, comprehension or module in which an expression is evaluated."""
    for outer, field in site.upwards():
        is_body = field == "body" and isinstance(outer.node, (cst.FunctionDef, cst.Lambda, cst.ClassDef))
        if is_body or (field and isinstance(outer.node, _COMPREHENSIONS)):
            return outer
    return site.tree.root


@cached_per_site
def _tables(root: Site) -> dict[Site, dict[str, list[SiteBinding]]]:
    """Indexes all bindings by scope and name. An attribute such as `self.norm` goes under its class."""
    tables: dict[Site, dict[str, list[SiteBinding]]] = defaultdict(lambda: defaultdict(list))
    for site in root.walk():
        node = site.node
        if isinstance(node, (cst.Import, cst.ImportFrom)):
            for name, full in _imports(node):
                tables[scope_of(site)][name].append(SiteBinding(site, imported=full))
        elif isinstance(node, (cst.FunctionDef, cst.ClassDef)):
            tables[scope_of(site)][node.name.value].append(SiteBinding(site))
        elif isinstance(node, cst.Param) and site.parent and site.parent.parent:
            tables[site.parent.parent][node.name.value].append(SiteBinding(site))
        elif (field := _BINDERS.get(type(node))) and not isinstance(site.parent_node, cst.ImportAlias):
            binder = site.parent if isinstance(node, cst.AssignTarget) and site.parent else site
            is_assigned = isinstance(binder.node, (cst.Assign, cst.AnnAssign, cst.NamedExpr))
            given = next(iter(binder.each("value")), None) if is_assigned else None
            for target, value in (pair for pattern in site.each(field) for pair in _targets(pattern, given)):
                owner = scope_of(site) if isinstance(target.node, cst.Name) else enclosing(site, cst.ClassDef)
                if owner:
                    tables[owner][dotted(target.node)].append(SiteBinding(binder, value))
    return tables


def _imports(node: cst.Import | cst.ImportFrom) -> Iterator[tuple[str, str]]:
    if isinstance(node, cst.Import):
        for alias in node.names:
            head = alias.evaluated_name.partition(".")[0]
            yield (alias.evaluated_alias, alias.evaluated_name) if alias.evaluated_alias else (head, head)
        return
    module = "." * len(node.relative) + dotted(node.module)
    if isinstance(node.names, cst.ImportStar):
        yield "*", module
        return
    for alias in node.names:
        name = alias.evaluated_name
        is_passed_on = name in ("torch", "np", "jnp", "jax")  # a project's own module may re-export these
        yield alias.evaluated_alias or name, _CUSTOMARY[name] if is_passed_on else f"{module}.{name}"


def _targets(site: Site, value: Site | None) -> Iterator[tuple[Site, Site | None]]:
    """Yields the names in an assignment target, each with its value if that can be told."""
    if isinstance(site.node, _PATTERNS):
        is_matched = (
            value and type(value.node) is type(site.node) and len(value.children) == len(site.children)
        )
        for place, child in enumerate(site.children):
            yield from _targets(child, value.children[place] if value and is_matched else None)
    elif isinstance(site.node, cst.Name) or is_own_attribute(site):
        yield site, value


def is_own_attribute(site: Site) -> bool:
    node = site.node
    return isinstance(node, cst.Attribute) and isinstance(node.value, cst.Name) and node.value.value == "self"


def enclosing(site: Site, kind: type[cst.CSTNode] | tuple[type[cst.CSTNode], ...]) -> Site | None:
    return next((outer for outer, field in site.upwards() if field and isinstance(outer.node, kind)), None)


def _visible(site: Site) -> Iterator[dict[str, list[SiteBinding]]]:
    tables, scope = _tables(site.tree.root), scope_of(site)
    yield tables[scope]
    while scope.parent:
        scope = scope_of(scope)
        if not isinstance(scope.node, cst.ClassDef):
            yield tables[scope]


def look_up(site: Site, name: str) -> list[SiteBinding]:
    return next((table[name] for table in _visible(site) if name in table), [])


@cached_per_site
def bindings(site: Site) -> list[SiteBinding]:
    """Returns all bindings of a name, or of an attribute of `self` within its class."""
    if isinstance(site.node, cst.Name):
        return look_up(site, site.node.value)
    if is_own_attribute(site) and (owner := enclosing(site, cst.ClassDef)):
        table, name = _tables(site.tree.root)[owner], dotted(site.node)
        return [*table.get(name, ()), *table.get(name.removeprefix("self."), ())]
    return []


@cached_per_site
def imports(root: Site) -> set[str]:
    """Returns the dotted names of everything that the file imports, in any scope."""
    tables = _tables(root).values()
    return {each.imported for table in tables for found in table.values() for each in found if each.imported}


def resolve_name(site: Site, name: str, depth: int = 0) -> str:
    """The dotted name of the import or built-in that `name` refers to at a site, or else empty."""
    if not (found := look_up(site, name)):
        if hasattr(builtins, name):
            return f"builtins.{name}"
        stars = [each.imported for each in look_up(site, "*")]
        libraries = [star for star in stars if star.partition(".")[0] in _CUSTOMARY]
        return _CUSTOMARY.get(name) or (f"{libraries[-1]}.{name}" if libraries else "")
    # Ignore `name = None`, which is the usual fallback of an optional import.
    found = [each for each in found if not each.value or dotted(each.value.node) != "None"]
    if found and all(each.imported for each in found):
        return found[0].imported
    if len(found) == 1 and (value := found[0].value) and depth < 3 and _is_chain(value.node):
        head, dot, rest = dotted(value.node).partition(".")
        meant = resolve_name(value, head, depth + 1)
        return "" if not meant or meant.startswith("builtins.") else meant + dot + rest
    return ""


def _is_chain(node: cst.CSTNode) -> bool:
    return _is_chain(node.value) if isinstance(node, cst.Attribute) else isinstance(node, cst.Name)


def spelling(site: Site, wanted: str) -> str:
    """Returns how code at a site can refer to `wanted` without a new import, or "" if it cannot."""
    names = {name for table in _visible(site) for name in table if name.isidentifier()}
    names.update(_CUSTOMARY.keys() & _used_names(site.tree.root))
    meanings = {name: resolve_name(site, name) for name in names}
    prefixes = (name for name, meant in meanings.items() if meant and f"{wanted}.".startswith(f"{meant}."))
    found = [name + wanted[len(meanings[name]) :] for name in prefixes]
    return min(found, key=lambda text: (text.count("."), text), default="")


@cached_per_site
def _used_names(root: Site) -> set[str]:
    return {site.node.value for site in root.walk() if isinstance(site.node, cst.Name) and is_reference(site)}


def is_reference(site: Site) -> bool:
    """Whether a name is a variable, and not the name of an attribute, keyword or definition."""
    return site.field not in ("attr", "keyword", "name", "module")

"""Reads the scopes of a libcst tree, and finds the import, parameter or assignment that a name comes from."""

import builtins
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.tree import Site, cached_per_site, dotted
from mutascope.syntax.scopes import Binding, Import, Scope

#: The usual meanings of names, assumed where the file does not bind them, as after a star import.
_CUSTOMARY = {
    "np": "numpy", "jnp": "jax.numpy", "nn": "torch.nn", "F": "torch.nn.functional", "lax": "jax.lax",
    "dist": "torch.distributed",
    **{name: name for name in ("torch", "numpy", "jax", "optax", "flax", "einops", "math", "copy")},
}  # fmt: skip
_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_SCOPES = frozenset({cst.Module, cst.FunctionDef, cst.Lambda, cst.ClassDef, *_COMPREHENSIONS})
_PATTERNS = (cst.Tuple, cst.List, cst.Element, cst.StarredElement)
_BINDERS = {
    cst.AssignTarget: "target", cst.AnnAssign: "target", cst.AugAssign: "target", cst.NamedExpr: "target",
    cst.For: "target", cst.CompFor: "target", cst.AsName: "name", cst.MatchAs: "name",
}  # fmt: skip
_BINDING_NODES = frozenset({cst.Import, cst.ImportFrom, cst.FunctionDef, cst.ClassDef, cst.Param, *_BINDERS})

SiteBinding = Binding[Site, Site]


@cached_per_site
def scope_of(site: Site) -> Site:
    """The function, class, comprehension or module in which an expression is evaluated."""
    for outer, field in site.upwards():
        is_body = field == "body" and isinstance(outer.node, (cst.FunctionDef, cst.Lambda, cst.ClassDef))
        if is_body or (field and isinstance(outer.node, _COMPREHENSIONS)):
            return outer
    return site.tree.root


@cached_per_site
def _scopes(root: Site) -> dict[Site, Scope[Site, Site]]:
    """Maps each site that opens a scope to that scope."""
    scopes: dict[Site, Scope[Site, Site]] = {}
    for site in root.walk():
        if type(site.node) in _SCOPES:
            scopes[site] = Scope(scopes.get(scope_of(site)), isinstance(site.node, cst.ClassDef))
        if type(site.node) in _BINDING_NODES:
            for owner, name, binding in _bound_by(site):
                scopes[owner].bindings[name].append(binding)
    return scopes


def _bound_by(site: Site) -> Iterator[tuple[Site, str, SiteBinding]]:
    """Yields the scope, name and binding of all that a node binds. `self.norm` is bound in its class."""
    node = site.node
    if isinstance(node, (cst.Import, cst.ImportFrom)):
        yield from ((scope_of(site), each.bound, Binding(site, None, each)) for each in _imports_of(node))
    elif isinstance(node, (cst.FunctionDef, cst.ClassDef)):
        yield scope_of(site), node.name.value, Binding(site)
    elif isinstance(node, cst.Param) and site.parent and site.parent.parent:
        yield site.parent.parent, node.name.value, Binding(site)
    elif not isinstance(site.parent_node, cst.ImportAlias):
        binder = site.parent if isinstance(node, cst.AssignTarget) and site.parent else site
        is_assigned = isinstance(binder.node, (cst.Assign, cst.AnnAssign, cst.NamedExpr))
        given = binder.first("value") if is_assigned else None
        for pattern in site.each(_BINDERS[type(node)]):
            for target, value in _targets(pattern, given):
                owner = scope_of(site) if isinstance(target.node, cst.Name) else site.enclosing(cst.ClassDef)
                if owner:
                    yield owner, dotted(target.node), Binding(binder, value)


def _imports_of(node: cst.Import | cst.ImportFrom) -> list[Import]:
    if isinstance(node, cst.Import):
        return [Import(each.evaluated_name, "", each.evaluated_alias, 0) for each in node.names]
    module, level = dotted(node.module), len(node.relative)
    if isinstance(node.names, cst.ImportStar):
        return [Import(module, "*", None, level)]
    return [Import(module, each.evaluated_name, each.evaluated_alias, level) for each in node.names]


@cached_per_site
def imports(root: Site) -> list[Import]:
    """Returns everything that the file imports, in any scope, in source order."""
    nodes = (site.node for site in root.walk() if isinstance(site.node, (cst.Import, cst.ImportFrom)))
    return [each for node in nodes for each in _imports_of(node)]


def meaning(imported: Import) -> str:
    """Returns the dotted name that an import stands for."""
    if imported.name in ("torch", "np", "jnp", "jax"):  # a project's own module may re-export these
        return _CUSTOMARY[imported.name]
    return "." * imported.level + imported.target


def _targets(site: Site, value: Site | None) -> Iterator[tuple[Site, Site | None]]:
    """Yields the names in an assignment target, each with its value if that can be told."""
    if isinstance(site.node, _PATTERNS):
        values = value.children if value and type(value.node) is type(site.node) else []
        for place, child in enumerate(site.children):
            yield from _targets(child, values[place] if len(values) == len(site.children) else None)
    elif isinstance(site.node, cst.Name) or is_own_attribute(site):
        yield site, value


def is_own_attribute(site: Site) -> bool:
    node = site.node
    return isinstance(node, cst.Attribute) and isinstance(node.value, cst.Name) and node.value.value == "self"


def look_up(site: Site, name: str) -> list[SiteBinding]:
    holder = _scopes(site.tree.root)[scope_of(site)].holder(name)
    return holder.bindings[name] if holder else []


@cached_per_site
def bindings(site: Site) -> list[SiteBinding]:
    """Returns all bindings of a name, or of an attribute of `self` within its class."""
    if isinstance(site.node, cst.Name):
        return look_up(site, site.node.value)
    if is_own_attribute(site) and (owner := site.enclosing(cst.ClassDef)):
        table, name = _scopes(site.tree.root)[owner].bindings, dotted(site.node)
        return [*table.get(name, ()), *table.get(name.removeprefix("self."), ())]
    return []


def is_bound_by(site: Site, *kinds: type[cst.CSTNode]) -> bool:
    return any(isinstance(each.site.node, kinds) for each in bindings(site))


def resolve_name(site: Site, name: str, depth: int = 0) -> str:
    """The dotted name of the import or built-in that `name` refers to at a site, or else empty."""
    if not (found := look_up(site, name)):
        if hasattr(builtins, name):
            return f"builtins.{name}"
        stars = [meaning(each.imported) for each in look_up(site, "*") if each.imported]
        libraries = [star for star in stars if star.partition(".")[0] in _CUSTOMARY]
        return _CUSTOMARY.get(name) or (f"{libraries[-1]}.{name}" if libraries else "")
    # Ignore `name = None`, which is the usual fallback of an optional import.
    found = [each for each in found if not each.value or dotted(each.value.node) != "None"]
    if found and found[0].imported and all(each.imported for each in found):
        return meaning(found[0].imported)
    if len(found) == 1 and (value := found[0].value) and depth < 3 and _is_chain(value.node):
        head, dot, rest = dotted(value.node).partition(".")
        meant = resolve_name(value, head, depth + 1)
        return "" if not meant or meant.startswith("builtins.") else meant + dot + rest
    return ""


def _is_chain(node: cst.CSTNode) -> bool:
    return _is_chain(node.value) if isinstance(node, cst.Attribute) else isinstance(node, cst.Name)


def spelling(site: Site, wanted: str) -> str:
    """Returns how code at a site can refer to `wanted` without a new import, or "" if it cannot."""
    own = _scopes(site.tree.root)[scope_of(site)]
    names = {name for scope in (own, *own.outer) for name in scope.bindings if name.isidentifier()}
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

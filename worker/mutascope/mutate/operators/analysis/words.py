"""Splits identifiers into words, by which operators recognise masks, scales and the like."""

import re
from functools import lru_cache

import libcst as cst

from mutascope.mutate.tree import Site, cached_per_site, dotted


@lru_cache(4096)
def split(name: str) -> tuple[str, ...]:
    """Splits `biasCorrection_2` into "bias", "correction" and "2"."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name))


@cached_per_site
def label(site: Site) -> str:
    """The name that a value goes by: `eps` for `self.eps`, `group["eps"]` and `eps[0]`."""
    node = site.node
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute):
        return label(site.child("value")) if node.attr.value == "data" else node.attr.value
    if isinstance(node, cst.Subscript):
        index = node.slice[0].slice
        if isinstance(index, cst.Index) and isinstance(index.value, cst.SimpleString):
            return index.value.raw_value
        return label(site.child("value"))
    return ""


def words(site: Site) -> frozenset[str]:
    return frozenset(split(label(site)))


@cached_per_site
def all_words(site: Site) -> frozenset[str]:
    """Returns the words of every name within the site."""
    names = (inner.node.value for inner in site.walk() if isinstance(inner.node, cst.Name))
    return frozenset(word for name in names for word in split(name))


def context_words(site: Site) -> frozenset[str]:
    """Returns the words in the names of the enclosing functions and classes."""
    nodes = (outer.node for outer, _ in site.upwards())
    names = (node.name.value for node in nodes if isinstance(node, (cst.FunctionDef, cst.ClassDef)))
    return frozenset(word for name in names for word in split(name))


def base_words(site: Site) -> frozenset[str]:
    """Returns the words in the names of the enclosing class's bases."""
    owner = site.enclosing(cst.ClassDef)
    return frozenset[str]().union(*map(all_words, owner.each("bases") if owner else ()))


def function_name(site: Site) -> str:
    function = site.enclosing(cst.FunctionDef)
    return dotted(function.child("name").node) if function else ""

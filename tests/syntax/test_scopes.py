"""The `ast` tree and the libcst tree share one model of imports and scopes, and must agree."""

import ast

import pytest

from mutascope.mutate.names import imports, look_up
from mutascope.mutate.tree import Tree, dotted
from mutascope.syntax.scopes import CodeScope, FileLines


def module_of(text):
    return CodeScope(FileLines("a.py", text.splitlines()), ast.parse(text), None)


@pytest.mark.parametrize(
    ("text", "bound", "target", "level"),
    [
        ("import a.b", "a", "a", 0),
        ("import a.b as c", "c", "a.b", 0),
        ("from a.b import c", "c", "a.b.c", 0),
        ("from ..a import b as c", "c", "a.b", 2),
        ("from a import *", "*", "a", 0),
    ],
)
def test_both_trees_give_the_same_import(text, bound, target, level):
    (binding,) = module_of(text).bindings[bound]
    assert (binding.imported.target, binding.imported.level) == (target, level)
    assert imports(Tree(text).root) == [binding.imported]


def test_a_method_does_not_see_the_names_of_its_class():
    text = "x = 1\nclass A:\n    x = 2\n    def f(self):\n        return x\n"
    module = module_of(text)
    (owner,) = module.definitions
    assert (owner.holder("x"), owner.definitions[0].holder("x")) == (owner, module)
    *_, use = (site for site in Tree(text).root.walk() if dotted(site.node) == "x")
    assert [each.value.node.value for each in look_up(use, "x")] == ["1"]

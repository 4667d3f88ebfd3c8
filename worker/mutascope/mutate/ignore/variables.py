"""Questions about a function's local variables, answered only where no other code can interfere."""

import ast
from collections.abc import Sequence
from functools import cached_property

from mutascope.syntax.queries import last_name
from mutascope.syntax.scopes import CodeScope, scopes_in
from mutascope.text import vocabulary

#: Functions and attributes that read the caller's variables without naming them.
_READ_FRAMES = vocabulary("locals vars eval exec query f_locals getargvalues save_hyperparameters")


class Variables:
    def __init__(self, scope: CodeScope) -> None:
        self._scope, self._body = scope, scope.body

    @cached_property
    def local(self) -> set[str]:
        """The variables that only this function's parameters, assignments and loops bind."""
        scope, body = self._scope, self._body
        if not scope.is_function:
            return set()
        others: list[str | None] = [each.arg for each in body.all(ast.arg)]
        others += (each.name for each in body.all(ast.ExceptHandler))
        others += (each.name for each in body.all(ast.MatchAs))
        others += (each.name for each in body.all(ast.MatchStar))
        others += (each.rest for each in body.all(ast.MatchMapping))
        others += (name for each in body.all(ast.comprehension) for name in names_in(each.target))
        others += (name for each in body.all(ast.Global) for name in each.names)
        for inner in scopes_in(scope):
            others += (name for each in inner.body.all(ast.Nonlocal) for name in each.names)
        # A `:=` in a generator expression runs whenever the generator is advanced.
        others += (each.target.id for each in body.all(ast.NamedExpr))
        others += (each.target.id for inner in scope.definitions for each in inner.header.all(ast.NamedExpr))
        return scope.bindings.keys() - others

    @cached_property
    def private(self) -> set[str]:
        """The local variables that only this function's own body reads."""
        nodes = (*self._body.all(ast.Call), *self._body.all(ast.Attribute))
        if not _READ_FRAMES.isdisjoint(map(last_name, nodes)):
            return set()
        return self.local.difference(*(names_in(each.node) for each in self._scope.definitions))

    def reads(self, name: str) -> list[ast.Name]:
        return [each for each in self._body.all(ast.Name) if each.id == name and type(each.ctx) is ast.Load]

    def is_overwritten(self, statement: ast.stmt, name: str) -> bool:
        """Whether every path from a statement assigns the variable anew, or leaves, before reading it."""
        if name not in self.private or len(self._scope.bindings[name]) < 2:
            return False
        # A handler may read the variable after an exception, and a closure may read it at any time.
        resuming = (ast.Try, ast.TryStar, ast.With, ast.AsyncWith)
        if any(isinstance(outer, resuming) for outer, _ in self._body.above(statement)):
            return False
        if any(is_deferred(self._scope, each) for each in self.reads(name)):
            return False
        block = block_of(self._scope, statement)
        return _overwrites(block[block.index(statement) + 1 :], name) is True


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def is_deferred(scope: CodeScope, node: ast.AST) -> bool:
    """Whether an expression may be evaluated later than the statement that it stands in."""
    return any(isinstance(outer, ast.Lambda | ast.GeneratorExp) for outer, _ in scope.body.above(node))


def block_of(scope: CodeScope, statement: ast.AST) -> list[ast.stmt]:
    """Returns the list of statements that holds this one. It is empty for any other kind of node."""
    parent = scope.body.parents.get(statement, scope.node)
    blocks = (getattr(parent, field, None) for field in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if isinstance(block, list) and statement in block), [])


def _overwrites(block: Sequence[ast.stmt], name: str) -> bool | None:
    """True if all paths end the value's life unread, False if one may read it, None if some pass through."""
    for statement in block:
        if isinstance(statement, ast.If) and name not in names_in(statement.test):
            branches = {_overwrites(statement.body, name), _overwrites(statement.orelse, name)}
            if False in branches or branches == {True}:
                return False not in branches
        elif _assigns(statement, name):
            return True
        elif name in names_in(statement):
            return False
        elif isinstance(statement, ast.Return | ast.Raise):
            return True
        elif any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(statement)):
            return False
    return None


def _assigns(statement: ast.stmt, name: str) -> bool:
    match statement:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            parts = target.elts if isinstance(target, ast.Tuple) else [target]
            is_plain = all(isinstance(each, ast.Name) for each in parts)
            return is_plain and name in names_in(target) - names_in(value)
    return False

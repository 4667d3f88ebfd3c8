"""Proves that two conditions agree, from what the `if` statements before them have established.

A condition is evaluated symbolically, with Python's short circuits. Two conditions agree if on every path
they make the same new evaluations in the same order, and come to the same result.
"""

import ast
import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeVar

from mutascope.mutate.ignore.variables import Variables, block_of, names_in
from mutascope.syntax.queries import line_of
from mutascope.syntax.scopes import CodeScope

T = TypeVar("T")

_MAX_PATHS = 256
_MAX_GUARDS = 24
_IS_NONE = "is None"
_NEGATIONS = (ast.IsNot, ast.NotEq, ast.NotIn)


class TooManyPaths(Exception):
    """The proof is given up, to keep its cost low."""


class _Question(NamedTuple):
    variable: str
    asked: str
    #: Whether the answer holds until the variable is assigned. A list's truth may change with any call.
    is_lasting: bool


class _Path(NamedTuple):
    known: frozenset[tuple[_Question, bool]] = frozenset()
    #: What was evaluated for the first time, with its result. Each may raise or have an effect.
    evaluated: tuple[tuple[object, bool], ...] = ()

    def after_other_code(self) -> "_Path":
        return self._replace(known=frozenset(each for each in self.known if each[0].is_lasting))


class _Guard(NamedTuple):
    statement: ast.If
    #: The branch that holds our statement, or None if the `if` comes before it.
    branch: bool | None
    #: Whether only conditions are evaluated between this one and ours, as in a chain of `elif`.
    is_adjacent: bool


class Facts:
    """What is known about some local variables whenever a statement starts."""

    def __init__(self, scope: CodeScope, variables: Variables, statement: ast.stmt, about: ast.expr) -> None:
        self._scope, self._statement = scope, statement
        self._names = names_in(about) & variables.local
        guards = list(itertools.islice(self._guards(), _MAX_GUARDS))[::-1] if self._names else []
        tested = [_tested_names(each) & variables.local for each in guards]
        related = self._names.union(*(names for names in tested if names & self._names))
        self._local, self._paths = variables.local, {_Path()}
        for guard, names in zip(guards, tested, strict=True):
            if names & related:
                tracked = self._unchanged_since(guard.statement, names)
                passing = (after for path in self._paths for after in self._pass(guard, path, tracked))
                self._paths = _limited(_Path(path.known) for path in passing)
            if not (guard.is_adjacent and names & related):
                self._paths = {path.after_other_code() for path in self._paths}

    @property
    def says_anything(self) -> bool:
        return any(question.variable in self._names for path in self._paths for question, _ in path.known)

    def agree(self, old: ast.expr, new: ast.expr, gives_value: bool) -> bool:
        """Whether two expressions always have the same truth or, with `gives_value`, the same value."""
        paths, tracked = self._paths, self._names
        for question in self._free_questions(old):
            paths = _limited(_Path(after.known) for path in paths for _, after in _ask(question, path))
        run = self._values if gives_value else self._truths

        def outcomes(node: ast.expr, path: _Path) -> set[object]:
            return {(result, after.evaluated) for result, after in _limited(run(node, path, tracked))}

        # Without any path the statement is dead code, which its mutants should go on showing.
        return bool(paths) and all(outcomes(old, path) == outcomes(new, path) for path in paths)

    def _free_questions(self, node: ast.expr) -> Iterator[_Question]:
        """Asking whether a parameter is None cannot fail, so it does not matter whether a test asks it."""
        deleted = {each.id for each in self._scope.body.all(ast.Name) if isinstance(each.ctx, ast.Del)}
        parameters = {each.arg for each in self._scope.parameters} - deleted
        for inner in ast.walk(node):
            match inner:
                case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                    if name in parameters & self._names:
                        yield _Question(name, _IS_NONE, True)

    def _guards(self) -> Iterator[_Guard]:
        """Yields the `if` statements that every path to the statement passes, the nearest first."""
        node: ast.AST | None = self._statement
        is_adjacent = isinstance(node, ast.If)
        while node:
            block, parent = block_of(self._scope, node), self._scope.body.parents.get(node)
            before = block[: block.index(node)] if isinstance(node, ast.stmt) and block else []
            is_adjacent = is_adjacent and not before and isinstance(parent, ast.If)
            for earlier in reversed(before):
                if isinstance(earlier, ast.If) and any(map(_leaves, _branches(earlier))):
                    yield _Guard(earlier, None, False)
            if isinstance(parent, ast.If):
                yield _Guard(parent, block is parent.body, is_adjacent)
            node = parent

    def _unchanged_since(self, guard: ast.If, names: set[str]) -> set[str]:
        statement = self._statement
        last = statement.test.end_lineno if isinstance(statement, ast.If) else statement.end_lineno
        for outer, _ in self._scope.body.above(statement):
            # In a loop that starts after the guard, a later assignment comes before the next round.
            if isinstance(outer, ast.For | ast.AsyncFor | ast.While) and outer.lineno > guard.lineno:
                last = outer.end_lineno
        lines, bindings = range(guard.lineno, (last or 0) + 1), self._scope.bindings
        return {name for name in names if not any(line_of(each.site) in lines for each in bindings[name])}

    def _pass(self, guard: _Guard, path: _Path, tracked: Collection[str]) -> Iterator[_Path]:
        statement = guard.statement
        for truth, after in self._truths(statement.test, path, tracked):
            block = statement.body if truth else statement.orelse
            if guard.branch is not None:
                yield from [after] if truth == guard.branch else []
            elif not truth and (following := _elif(statement)):
                yield from self._pass(guard._replace(statement=following), after, tracked)
            elif not _leaves(block):
                yield after

    def _values(self, node: ast.expr, path: _Path, tracked: Collection[str]) -> Iterator[tuple[str, _Path]]:
        if isinstance(node, ast.IfExp):
            for truth, after in self._truths(node.test, path, tracked):
                yield from self._values(node.body if truth else node.orelse, after, tracked)
        elif isinstance(node, ast.Name) and (_Question(node.id, _IS_NONE, True), True) in path.known:
            yield ast.dump(ast.Constant(None)), path
        else:
            yield ast.dump(node), path

    def _truths(self, node: ast.expr, path: _Path, tracked: Collection[str]) -> Iterator[tuple[bool, _Path]]:
        match node:
            case ast.Constant(value):
                yield bool(value), path
            case ast.UnaryOp(ast.Not(), operand):
                yield from ((not truth, after) for truth, after in self._truths(operand, path, tracked))
            case ast.BoolOp(operator, [first, *rest]):
                for truth, after in self._truths(first, path, tracked):
                    if truth == isinstance(operator, ast.Or) or not rest:
                        yield truth, after
                    else:
                        yield from self._truths(ast.BoolOp(operator, rest), after, tracked)
            case _ if questions := self._questions(node, tracked):
                is_negated = isinstance(node, ast.Compare) and type(node.ops[0]) in _NEGATIONS
                yield from ((truth != is_negated, after) for truth, after in _ask_any(questions, path))
            case _:
                known, code = path.after_other_code().known, ast.dump(node)
                yield from ((each, _Path(known, (*path.evaluated, (code, each)))) for each in (True, False))

    def _questions(self, node: ast.expr, tracked: Collection[str]) -> list[_Question]:
        """Returns the questions of which a test needs one to be true. Empty if it is not understood."""
        match node:
            case ast.Name(name) if name in tracked:
                return [_Question(name, "is true", False)]
            case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant(None)]) if (
                name in tracked
            ):
                return [_Question(name, _IS_NONE, True)]
            case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq()], [value]) if name in tracked:
                return _equalities(name, [value])
            case ast.Compare(ast.Name(name), [ast.In() | ast.NotIn()], [options]) if name in tracked:
                return _equalities(name, self._options(options))
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), kind], []) if name in tracked:
                is_fixed = not any(isinstance(each, ast.Call) for each in ast.walk(kind))
                if is_fixed and not self._scope.holder("isinstance"):
                    return [_Question(name, ast.dump(kind), False)]
        return []

    def _options(self, node: ast.expr) -> list[ast.expr]:
        """Returns the items of a display, or of a tuple that is a local variable's only value."""
        if isinstance(node, ast.Name) and node.id in self._local:
            values = [each.value for each in self._scope.bindings[node.id]]
            return values[0].elts if len(values) == 1 and isinstance(values[0], ast.Tuple) else []
        return node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else []


def _equalities(name: str, options: list[ast.expr]) -> list[_Question]:
    values = [each.value for each in options if isinstance(each, ast.Constant)]
    if len(values) < len(options) or len(values) > _MAX_GUARDS:
        return []
    # A tensor may equal a number now and not after an in-place change, but it never equals a string.
    return [_Question(name, f"== {value!r}", isinstance(value, str | None)) for value in values]


def _ask(question: _Question, path: _Path) -> Iterator[tuple[bool, _Path]]:
    for answer in (True, False):
        if (question, answer) in path.known:
            yield answer, path
        elif (question, not answer) not in path.known:
            yield answer, _Path(path.known | {(question, answer)}, (*path.evaluated, (question, answer)))


def _ask_any(questions: list[_Question], path: _Path) -> Iterator[tuple[bool, _Path]]:
    for answer, after in _ask(questions[0], path):
        yield from [(answer, after)] if answer or not questions[1:] else _ask_any(questions[1:], after)


def _limited(items: Iterable[T]) -> set[T]:
    found = list(itertools.islice(items, _MAX_PATHS + 1))
    if len(found) > _MAX_PATHS:
        raise TooManyPaths
    return set(found)


def _elif(statement: ast.If) -> ast.If | None:
    block = statement.orelse
    return block[0] if len(block) == 1 and isinstance(block[0], ast.If) else None


def _chain(statement: ast.If | None) -> Iterator[ast.If]:
    while statement:
        yield statement
        statement = _elif(statement)


def _branches(statement: ast.If) -> list[list[ast.stmt]]:
    return [block for each in _chain(statement) for block in (each.body, each.orelse)]


def _tested_names(guard: _Guard) -> set[str]:
    statements = _chain(guard.statement) if guard.branch is None else [guard.statement]
    return {name for each in statements for name in names_in(each.test)}


def _leaves(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Raise | ast.Return | ast.Continue | ast.Break)

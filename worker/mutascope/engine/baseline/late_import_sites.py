"""Reads the code around the baseline's late imports, to tell which of them can matter to a mutant."""

import ast
import functools
from collections.abc import Collection, Mapping

from mutascope.engine.model.suite import Suite
from mutascope.engine.project import outline
from mutascope.probe.protocol import LateImport
from mutascope.syntax.queries import chain
from mutascope.syntax.scopes import CodeScope, module_scope, scopes_in

#: The nodes whose code may be skipped.
_BRANCHES = (
    *(ast.If, ast.IfExp, ast.BoolOp, ast.Match, ast.Try, ast.Lambda),
    *(ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


class LateImportSites:
    def __init__(self, files: Mapping[str, bytes], suite: Suite) -> None:
        self._files, self._test_code = files, set(suite.test_code)
        self._source = {path for seen in suite.traces() for path in seen.lines} - self._test_code
        self._scopes = functools.cache(self._read_scopes)

    def is_certain(self, made: LateImport) -> bool:
        """Whether test code makes this import in every run that passes, whatever the mutated code returns."""
        places = [(made["path"], made["line"]), *made["callers"]]
        return all(path in self._test_code and self._always_runs(path, line) for path, line in places)

    def is_relied_on(self, made: LateImport) -> bool:
        """Whether a statement imports `a.b` here, and other source uses `a.b` after importing only `a`."""
        module, scope = made["module"], self._scope_at(made["path"], made["line"])
        if "." not in module or not scope or not _spans(scope, (ast.Import, ast.ImportFrom), made["line"]):
            return False
        word = f".{module.rpartition('.')[2]}".encode()
        paths = (path for path in self._source if word in self._files[path])
        return any(_uses_without_import(each, module) for path in paths for each in self._scopes(path))

    def _always_runs(self, path: str, line: int) -> bool:
        scope = self._scope_at(path, line)
        if scope is None or _spans(scope, _BRANCHES, line):
            return False
        is_callback = any(each.is_function for each in scope.outer)
        return not is_callback and all(each.lineno >= line for each in scope.body.all(ast.Return))

    def _scope_at(self, path: str, line: int) -> CodeScope | None:
        """The innermost scope around the line. None if the file cannot be parsed."""
        scopes = self._scopes(path)
        around = (each for each in reversed(scopes) if each.line <= line <= _last_line(each.node, line))
        return next(around, None)

    def _read_scopes(self, path: str) -> list[CodeScope]:
        tree = outline.parse(self._files[path]) if path in self._files else None
        return list(scopes_in(module_scope(path, tree))) if tree else []


def _last_line(node: ast.AST, default: int) -> int:
    return getattr(node, "end_lineno", default)


def _spans(scope: CodeScope, kinds: Collection[type[ast.stmt | ast.expr]], line: int) -> bool:
    """Whether the line is part of a node of one of these kinds."""
    nodes = (node for kind in kinds for node in scope.body.all(kind))
    return any(node.lineno <= line <= _last_line(node, line) for node in nodes)


def _uses_without_import(scope: CodeScope, module: str) -> bool:
    for root, names in map(chain, scope.body.all(ast.Attribute)):
        if not isinstance(root, ast.Name):
            continue
        holder = scope.holder(root.id)
        imports = [each.imported for each in holder.bindings[root.id] if each.imported] if holder else []
        is_used = any(".".join([each.target, *names]) == module for each in imports)
        if is_used and not any(f"{each.module}.".startswith(f"{module}.") for each in imports):
            return True
    return False

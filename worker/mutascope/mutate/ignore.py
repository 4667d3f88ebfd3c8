"""The ignore rules, which mark mutants that are not worth a test, such as those in log messages."""

import re
from collections.abc import Callable, Collection

import libcst as cst

from mutascope.mutate.names import imports
from mutascope.mutate.tree import Site, Tree, assigned_names, dotted
from mutascope.text import vocabulary

RULES = {
    "pragma": "Code marked `# pragma: no mutate`",
    "docstring": "Docstrings and other strings that stand alone",
    "annotation": "Annotations, type aliases, `TypeVar`, `cast` and decorators such as `@overload`",
    "type-checking": "`if TYPE_CHECKING:` and its body",
    "logging": "Calls such as `logger.info(...)` and `logging.getLogger(...)`",
    "warnings": "Calls of `warnings.warn` and the module's filters",
    "exception-message": "The message of a raised exception",
    "assertion-message": "The message of an `assert`",
    "repr": "`__repr__` and `extra_repr`",
    "version": "`__version__` and its kin, such as `__author__`",
    "exports": "`__all__`",
}

_PRAGMA = re.compile(r"pragma:.*\bno\s+mutate\b(?:[ :]+(start|end|block)\b)?", re.IGNORECASE)
_LOGGER = re.compile(r"(\w*_)?(log|logging)|\w*logger", re.IGNORECASE)
_LEVELS = vocabulary("debug info warning warn warning_once error exception critical fatal log")
_WARNINGS = {f"warnings.{name}" for name in ("warn", "warn_explicit", "filterwarnings", "simplefilter")}
_TYPING_CALLS = {"TypeVar", "ParamSpec", "TypeVarTuple", "NewType"}
_TYPING_DECORATORS = {"overload", "override", "final", "no_type_check"}
_METADATA = {"__version__", "__version_info__", "__author__", "__email__", "__license__", "__copyright__"}
_STRINGS = (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString)


class IgnoreRules:
    """Finds the first enabled rule that covers an edit."""

    def __init__(self, tree: Tree, switched_off: Collection[str] = ()) -> None:
        self._off = switched_off
        self._tree = tree
        # Scopes are left aside, since a rule only needs to recognise a name such as `warn` or `cast`.
        self._imports = {each.bound: each.target for each in imports(tree.root)}
        self._loggers = {name for site in tree.root.walk() for name in _loggers_made(site.node)}
        self._pragma_lines, self._excluded = _pragmas(tree)
        self._checks: dict[type[cst.CSTNode], Callable[[Site, str], str]] = {
            cst.Annotation: lambda *_: "annotation",
            cst.TypeAlias: lambda *_: "annotation",
            cst.TypeParameters: lambda *_: "annotation",
            cst.Assert: lambda _, field: "assertion-message" if field == "msg" else "",
            cst.Subscript: self._subscript,
            cst.Decorator: self._decorator,
            cst.Expr: self._statement,
            cst.Call: self._call,
            cst.Arg: self._argument,
            cst.If: self._if,
            cst.FunctionDef: self._function,
            cst.Assign: self._assignment,
            cst.AnnAssign: self._assignment,
            cst.AugAssign: self._assignment,
        }

    def rule(self, site: Site, line: int) -> str:
        if "pragma" not in self._off and self._has_pragma(site, line):
            return "pragma"
        for outer, field in site.upwards():
            check = self._checks.get(type(outer.node))
            if check and (name := check(outer, field)) and name not in self._off:
                return name
        return ""

    def _full_name(self, node: cst.CSTNode | None) -> str:
        head, dot, rest = dotted(node).partition(".")
        return (self._imports.get(head, head) + dot + rest).replace("typing_extensions.", "typing.")

    def _has_pragma(self, site: Site, line: int) -> bool:
        if line in self._pragma_lines or line in self._excluded:
            return True
        for outer, _ in site.upwards() if self._pragma_lines else ():
            if isinstance(outer.node, cst.SimpleStatementLine):
                return self._tree.rows(outer.node)[1] in self._pragma_lines
        return False

    def _subscript(self, site: Site, _: str) -> str:
        return "annotation" if self._full_name(site.child("value").node).startswith("typing.") else ""

    def _decorator(self, site: Site, _: str) -> str:
        module, _, name = self._full_name(site.child("decorator").node).rpartition(".")
        return "annotation" if module == "typing" and name in _TYPING_DECORATORS else ""

    def _statement(self, site: Site, field: str) -> str:
        value = site.child("value")
        if isinstance(value.node, (cst.SimpleString, cst.ConcatenatedString)):
            return "docstring"
        return self._call(value, field) if isinstance(value.node, cst.Call) else ""

    def _call(self, site: Site, _: str) -> str:
        name = self._full_name(site.node)
        owner, _, method = name.rpartition(".")
        if name in _WARNINGS:
            return "warnings"
        if owner == "typing" and method in _TYPING_CALLS:
            return "annotation"
        if _makes_logger(name) or name == "logging.basicConfig":
            return "logging"
        is_logger = owner in self._loggers or _LOGGER.fullmatch(owner.rpartition(".")[2])
        # A logging call is always a whole statement. This rules out arithmetic such as `y = x.log().log()`.
        return "logging" if method in _LEVELS and is_logger and site.stands_alone else ""

    def _argument(self, site: Site, _: str) -> str:
        call, node = site.parent, site.node
        if not call or not isinstance(call.node, cst.Call) or not isinstance(node, cst.Arg):
            return ""
        is_first = call.node.args[0] is node
        if is_first and self._full_name(call.node.func) == "typing.cast":
            return "annotation"
        if call.field != "exc":
            return ""
        is_text = any(isinstance(inner.node, _STRINGS) for inner in site.walk())
        is_message = node.keyword is None or node.keyword.value in ("msg", "message", "detail", "reason")
        return "exception-message" if is_text and is_message else ""

    def _if(self, site: Site, field: str) -> str:
        guarded = self._full_name(site.child("test").node).rpartition(".")[2] == "TYPE_CHECKING"
        return "type-checking" if guarded and field != "orelse" else ""

    def _function(self, site: Site, _: str) -> str:
        if dotted(site.child("name").node) in ("__repr__", "extra_repr"):
            return "repr"
        decorators = (each.child("decorator").node for each in site.each("decorators"))
        return "annotation" if "typing.overload" in map(self._full_name, decorators) else ""

    def _assignment(self, site: Site, _: str) -> str:
        node, names = site.node, assigned_names(site.node)
        if _METADATA.intersection(names):
            return "version"
        if "__all__" in names:
            return "exports"
        declared = node.annotation.annotation if isinstance(node, cst.AnnAssign) else None
        if self._full_name(declared) == "typing.TypeAlias":
            return "annotation"
        return "exception-message" if _is_only_raised(site, names) else ""


def _makes_logger(name: str) -> bool:
    return name.rpartition(".")[2] in ("getLogger", "get_logger")


def _loggers_made(node: cst.CSTNode) -> list[str]:
    is_made = isinstance(node, (cst.Assign, cst.AnnAssign)) and _makes_logger(dotted(node.value))
    return assigned_names(node) if is_made else []


def _is_only_raised(assignment: Site, names: list[str]) -> bool:
    """Whether this is `message = "..."` on the line before `raise Error(message)`."""
    line = assignment.parent
    if not line or not line.parent or not isinstance(getattr(assignment.node, "value", None), _STRINGS):
        return False
    siblings = line.parent.children
    for following in siblings[siblings.index(line) + 1 :][:1]:
        for statement in following.children:
            if isinstance(statement.node, cst.Raise) and isinstance(statement.node.exc, cst.Call):
                return any(dotted(argument.value) in names for argument in statement.node.exc.args)
    return False


def _pragmas(tree: Tree) -> tuple[set[int], set[int]]:
    """Returns the lines with a `no mutate` pragma, and the lines inside a marked range or block."""
    plain: set[int] = set()
    excluded: set[int] = set()
    blocks: set[int] = set()
    opened = None
    for line, comment in sorted(tree.comments()):
        if match := _PRAGMA.search(comment):
            kind = (match[1] or "").lower()
            if kind == "start":
                opened = opened or line
            elif kind == "end":
                excluded.update(range(opened or line, line + 1))
                opened = None
            else:
                (blocks if kind else plain).add(line)
    if opened:
        excluded.update(range(opened, len(tree.source.lines) + 1))
    for site in tree.root.walk() if blocks else ():
        if isinstance(site.node, cst.IndentedBlock) and site.parent:
            first, (body, last) = tree.rows(site.parent.node)[0], tree.rows(site.node)
            if blocks.intersection(range(first, body)):
                decorators = (tree.rows(each.node)[0] for each in site.parent.each("decorators"))
                excluded.update(range(min(decorators, default=first), last + 1))
    return plain | blocks, excluded

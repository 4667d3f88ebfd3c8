"""The ignore rules, which mark mutants that are not worth a test, such as those in log messages."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection

import libcst as cst

from mutascope.mutate.ignore.custom import CustomIgnores
from mutascope.mutate.ignore.equivalence import EquivalenceProver
from mutascope.mutate.ignore.messages import LEVELS, LOGGER, MessageFinder, MessagePart
from mutascope.mutate.ignore.modules import ProjectModules
from mutascope.mutate.names import imports
from mutascope.mutate.tree import Site, Tree, assigned_names, dotted
from mutascope.syntax.scopes import module_scope
from mutascope.syntax.source import SourceFile
from mutascope.syntax.spans import NodeSpans, Span

RULES = {
    "pragma": "Code marked `# pragma: no mutate`",
    "docstring": "Docstrings and other strings that stand alone",
    "annotation": "Annotations, type aliases, `TypeVar`, `cast` and decorators such as `@overload`",
    "type-checking": "`if TYPE_CHECKING:` and its body",
    "logging": "Calls such as `logger.info(...)` and `logging.getLogger(...)`",
    "warnings": "Calls of `warnings.warn` and the module's filters",
    "exception-message": "The message of a raised exception",
    "assertion-message": "The message of an `assert`",
    "check-message": "Text that a check or a warning helper uses only in its message",
    "repr": "`__repr__` and `extra_repr`",
    "version": "`__version__` and similar names, such as `__author__`",
    "exports": "`__all__`",
    "equivalent": "Edits that provably change nothing",
    "logging-helper": "Calls of the functions that the setting `logging-helper` names",
    "pattern": "Code that the setting `ignore-pattern` matches",
}
#: An ignored mutant's reason is this, its rule, and the proof if there is one.
IGNORED_BY = "Ignored by the rule "

_PRAGMA = re.compile(r"pragma:.*\bno\s+mutate\b(?:[ :]+(start|end|block)\b)?", re.IGNORECASE)
_WARNINGS = {f"warnings.{name}" for name in ("warn", "warn_explicit", "filterwarnings", "simplefilter")}
_TYPING_CALLS = {"TypeVar", "ParamSpec", "TypeVarTuple", "NewType"}
_TYPING_DECORATORS = {"overload", "override", "final", "no_type_check"}
_METADATA = {"__version__", "__version_info__", "__author__", "__email__", "__license__", "__copyright__"}
_STRINGS = (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString)


class IgnoreRules:
    """Finds the first enabled rule that covers an edit."""

    def __init__(
        self,
        source: SourceFile,
        tree: Tree,
        switched_off: Collection[str],
        custom: CustomIgnores,
        modules: ProjectModules,
    ) -> None:
        self._off = switched_off
        self._tree, self._custom = tree, custom
        self._code = NodeSpans(source.text)
        module = module_scope(source.path, self._code.tree)
        self._prover = None if "equivalent" in switched_off else EquivalenceProver(self._code, module)
        self._messages: dict[int, list[MessagePart]] = defaultdict(list)
        for part in MessageFinder(modules, custom.check_helpers).parts(module):
            for line in range(part.node.lineno, (part.node.end_lineno or 0) + 1):
                self._messages[line].append(part)
        self._matching_lines = _matching_lines(tree, () if "pattern" in switched_off else custom.patterns)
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

    def find(self, site: Site, line: int, span: Span, replacement: str) -> tuple[str, str]:
        """Returns the rule that ignores an edit, and the reason to report. Both are empty if none does."""
        if rule := self._rule_of_site(site, line) or self._message_rule(site, line, span):
            return rule, IGNORED_BY + rule
        if self._prover and (proof := self._prover.reason(line, span, replacement)):
            return "equivalent", f"{IGNORED_BY}equivalent: {proof}"
        return ("pattern", f"{IGNORED_BY}pattern") if self._matches_pattern(site, line) else ("", "")

    def _rule_of_site(self, site: Site, line: int) -> str:
        if "pragma" not in self._off and self._has_pragma(site, line):
            return "pragma"
        for outer, field in site.upwards():
            check = self._checks.get(type(outer.node))
            if check and (name := check(outer, field)) and name not in self._off:
                return name
        return ""

    def _message_rule(self, site: Site, line: int, span: Span) -> str:
        for part in self._messages.get(line, ()):
            low, high = self._code.span(part.node)
            if low <= span[0] and span[1] <= high and part.rule not in self._off:
                is_string = isinstance(site.node, (cst.SimpleString, cst.FormattedStringText))
                is_wording = is_string and not site.enclosing(cst.FormattedStringExpression)
                is_key = is_string and isinstance(site.parent_node, cst.Index)
                if not is_key and (part.is_whole or is_wording):
                    return part.rule
        return ""

    def _matches_pattern(self, site: Site, line: int) -> bool:
        """A match covers its line, or the whole of a simple statement that starts there."""
        if not self._matching_lines:
            return False
        statements = (
            each.node for each, _ in site.upwards() if isinstance(each.node, cst.BaseSmallStatement)
        )
        return not self._matching_lines.isdisjoint((line, *(self._tree.rows(each)[0] for each in statements)))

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
        is_logger = owner in self._loggers or LOGGER.fullmatch(owner.rpartition(".")[2])
        # A logging call is always a whole statement. This rules out arithmetic such as `y = x.log().log()`.
        if not site.stands_alone:
            return ""
        if method in LEVELS and is_logger:
            return "logging"
        names = name, dotted(site.node)
        return "logging-helper" if any(each.matches(names) for each in self._custom.logging_helpers) else ""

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
        return "annotation" if self._full_name(declared) == "typing.TypeAlias" else ""


def _makes_logger(name: str) -> bool:
    return name.rpartition(".")[2] in ("getLogger", "get_logger")


def _loggers_made(node: cst.CSTNode) -> list[str]:
    is_made = isinstance(node, (cst.Assign, cst.AnnAssign)) and _makes_logger(dotted(node.value))
    return assigned_names(node) if is_made else []


def _matching_lines(tree: Tree, patterns: Collection[re.Pattern[str]]) -> set[int]:
    """Comments are left out, since a review would not point one out as it does a new pragma."""
    comments = dict(tree.comments()) if patterns else {}
    found = set()
    for number, line in enumerate(tree.source.lines if patterns else (), 1):
        code = line.strip().removesuffix(comments.get(number, "").rstrip()).rstrip()
        if code and any(pattern.search(code) for pattern in patterns):
            found.add(number)
    return found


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

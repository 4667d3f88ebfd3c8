"""Splits a Python file into the units that an edit can change: function bodies, names and other code."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mutascope.engine.cache.environment_digest import digest
from mutascope.engine.project import outline
from mutascope.probe.protocol import ANY_NAME
from mutascope.syntax.queries import DefinitionNode, FunctionNode, last_name, root_name
from mutascope.text import vocabulary

#: The first character of a unit's key says what it is. `EFFECTS` is all the file's code that may do more at
#: import than bind a name, as a decorator that registers its function does.
BODY, NAME, LIBRARY_IMPORT, EFFECTS = "(", "=", "@", "!"
_REFLECTION = vocabulary("getmembers __subclasses__ __all__ import_module")
#: These count only as builtins, and not as attributes, as in `model.eval()`.
_REFLECTIVE_BUILTINS = vocabulary("dir vars globals eval exec")
#: Calling these, or decorating with them, only makes a value.
_HARMLESS = vocabulary("""
    abstractmethod array auto cache cached_property classmethod compile contextmanager custom_jvp custom_vjp
    dataclass deleter dict field final float frozenset getLogger inference_mode int jit list log lru_cache
    namedtuple NewType no_grad object overload override ParamSpec partial property range set setter sqrt
    staticmethod str tensor total_ordering tuple TypeVar unique wraps
""")


@dataclass
class Unit:
    text: str = ""
    #: The identifiers that it mentions, also within strings. Looking up names at run time adds `ANY_NAME`.
    words: set[str] = field(default_factory=set)
    #: For an import, the words that may be the names of modules.
    modules: set[str] = field(default_factory=set)
    #: Its decorator may hand it to other code, which can then call it without its name.
    may_be_registered: bool = False


class Units:
    """`own` has the project's top-level modules. A file that does not parse is one unit of effects."""

    def __init__(self, data: bytes, own: frozenset[str]) -> None:
        self._own = own
        self.by_key: dict[str, Unit] = defaultdict(Unit)
        #: The qualified name of the outermost function for each line of its header, and of its body.
        self.headers: dict[int, str] = {}
        self.bodies: dict[int, str] = {}
        if tree := outline.parse(data):
            self._add_block(tree.body, "", [])
        else:
            self.by_key[EFFECTS] = Unit(repr(data), {ANY_NAME})

    def digests(self) -> dict[str, str]:
        return {key: digest(unit.text)[:12] for key, unit in self.by_key.items()}

    def names(self) -> set[str]:
        """The names that the file defines, and the attributes of its classes. Methods are left out."""
        keys = (key for key, unit in self.by_key.items() if key[0] == NAME and not unit.modules)
        return {
            key[1:].rpartition(".")[2] for key in keys if "." not in key or BODY + key[1:] not in self.by_key
        }

    def libraries(self) -> dict[str, set[str]]:
        """For each name that is imported from a library, the names of that library and of its modules."""
        return {key[1:]: unit.modules for key, unit in self.by_key.items() if key[0] == LIBRARY_IMPORT}

    def _add(self, key: str, nodes: Iterable[ast.AST], label: str = "") -> None:
        unit = self.by_key[key]
        unit.text += label
        for node in nodes:
            unit.text += ast.dump(node)
            unit.words.update(words_in(node))

    def _add_block(self, body: Iterable[ast.stmt], prefix: str, conditions: list[ast.AST]) -> None:
        for node in body:
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._add_definition(node, prefix, conditions)
                case ast.Import() | ast.ImportFrom():
                    self._add_import(node, prefix, conditions)
                case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                    self._add(NAME + prefix + name, [*conditions, node])
                    self._add_effects([node], name)
                case ast.If(test=ast.Compare(left=ast.Name("__name__"), ops=[ast.Eq()]), orelse=[]):
                    # Like a function, it matters only to the tests that run it.
                    self._add(f"{BODY}__main__", [node])
                    rows = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
                    self.bodies |= dict.fromkeys(rows, "__main__")
                case ast.If():
                    self._add_block(node.body, prefix, [*conditions, node.test])
                    self._add_block(node.orelse, prefix, [*conditions, node.test, ast.Not()])
                case ast.Try():
                    handlers = [inner for handler in node.handlers for inner in handler.body]
                    # Which branch binds a name depends on whether these imports succeed.
                    imports = (inner for inner in node.body if isinstance(inner, ast.Import | ast.ImportFrom))
                    caught = [*conditions, *imports, *filter(None, (each.type for each in node.handlers))]
                    self._add_block([*node.body, *handlers, *node.orelse, *node.finalbody], prefix, caught)
                case ast.Expr(value=ast.Constant()) | ast.Pass():
                    pass
                case _:
                    self._add(EFFECTS, [*conditions, node])

    def _add_definition(self, node: DefinitionNode, prefix: str, conditions: list[ast.AST]) -> None:
        name = prefix + node.name
        if isinstance(node, FunctionNode):
            header: list[ast.AST] = [node.args]
            self._add(BODY + name, node.body, type(node).__name__)
            self.headers |= dict.fromkeys(outline.rows(node), name)
            self.bodies |= dict.fromkeys(range(node.body[0].lineno, outline.rows(node).stop), name)
        else:
            header = [*node.bases, *node.keywords]
            self._add_block(node.body, f"{name}.", conditions)
        self._add(NAME + name, [*conditions, *header, *node.decorator_list], "defined")
        decorations: list[ast.AST] = [ast.Call(each, [], []) for each in node.decorator_list]
        self._add_effects([*header, *decorations], name)
        callees = (
            last_name(each.func if isinstance(each, ast.Call) else each) for each in node.decorator_list
        )
        self.by_key[NAME + name].may_be_registered |= any(
            each not in (*_HARMLESS, "fixture") for each in callees
        )

    def _add_import(self, node: ast.Import | ast.ImportFrom, prefix: str, conditions: list[ast.AST]) -> None:
        source: str = getattr(node, "module", None) or ""
        for alias in node.names:
            module = (source or alias.name).partition(".")[0]
            kind = NAME if getattr(node, "level", 0) or module in self._own else LIBRARY_IMPORT
            key = kind + prefix + (alias.asname or alias.name.partition(".")[0])
            key = EFFECTS if alias.name == "*" else key
            self._add(key, [*conditions, alias], source)
            self.by_key[key].modules |= outline.words(f"{source} {alias.name}")

    def _add_effects(self, nodes: list[ast.AST], name: str) -> None:
        calls = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call))
        callees = (call.func.func if isinstance(call.func, ast.Call) else call.func for call in calls)
        if any(last_name(callee) not in _HARMLESS for callee in callees):
            self._add(EFFECTS, nodes, name)


def words_in(tree: ast.AST) -> Iterator[str]:
    """Yields the names that the code may use. Strings with spaces are prose, and are passed over."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(word)) if word in _REFLECTIVE_BUILTINS:
                yield ANY_NAME
            case ast.Name(id=word) | ast.Attribute(attr=word):
                yield word
                if word in _REFLECTION and not _is_stored(node):
                    yield ANY_NAME
            case ast.alias(name=text) | ast.Constant(value=str(text)) if " " not in text:
                yield from outline.words(text)
            case ast.Call(func=ast.Name("getattr" | "hasattr"), args=[subject, attribute, *_]):
                if not isinstance(attribute, ast.Constant) and root_name(subject) not in ("self", "cls"):
                    yield ANY_NAME


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def outermost_name(key: str) -> str:
    """The name by which other code finds a unit: that of the class for its members."""
    return key[1:].partition(".")[0]

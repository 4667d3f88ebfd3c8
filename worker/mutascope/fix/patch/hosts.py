"""Reads the habits of a test file, so that a new test fits in: its classes, fixtures, helpers and imports."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mutascope.fix.cases import ReplayCase
from mutascope.fix.codegen.assertions import AssertionStyle
from mutascope.fix.codegen.calls import snake
from mutascope.fix.patch.imports import bindings, target_of
from mutascope.syntax import parse, unparse
from mutascope.syntax.queries import FunctionNode

#: A statement that compares two values within a tolerance, such as `self.assert_close(`.
_COMPARING = re.compile(r"(?m)^\s*((?:\w+\.)*_?assert_?(?:all_?)?[cC]lose)\(")
_OF_ARRAYS = ("np.", "numpy.", "npt.", "assert_allclose")


@dataclass(frozen=True, eq=False)
class Host:
    """The place of a new test. With only a `path`, it is a plain function that needs nothing of its file."""

    path: str
    #: The class that takes the test. It is a new one if `bases` is given.
    owner: str = ""
    bases: str = ""
    style: AssertionStyle = field(default_factory=AssertionStyle)
    #: How the file writes what an import line would bind, such as `pkg.loss` for `from pkg import loss`.
    spellings: Mapping[str, str] = field(default_factory=dict)
    #: The file's fixtures that give each test an object of its own.
    fixtures: frozenset[str] = frozenset()
    #: Most tests beside it take a fixture named `device`.
    has_device: bool = False
    #: The names that the file imports, which no variable should hide.
    names: frozenset[str] = frozenset()
    #: The names of the tests that pytest finds in the class, which include the inherited ones.
    tests: frozenset[str] = frozenset()


class TestFile:
    __test__ = False

    def __init__(self, path: str, text: str) -> None:
        self._path, self._text, self._tree = path, text, parse(text)
        self._imported, self._taken = bindings(self._tree)
        classes = (node for node in self._tree.body if isinstance(node, ast.ClassDef))
        self._classes = [node for node in classes if _tests(node.body)]

    def host(self, case: ReplayCase, imports: Iterable[str], source: str) -> Host:
        """`imports` are the lines that the test needs, and `source` is the mutated file."""
        spellings = {line: text for line in imports if (text := self._spelling(line, source))}
        names = frozenset(self._imported)
        if case.has_ranks:  # its checks run in a function of their own, in other processes
            return Host(self._path, spellings=spellings, names=names)
        owner, bases = self._owner(case)
        model = next(
            (each for each in self._classes if each.name == owner), self._classes[0] if owner else None
        )
        neighbours = _tests(model.body if model else self._tree.body)
        with_device = sum("device" in (each.arg for each in test.args.args) for test in neighbours)
        fixtures = frozenset(self._fixtures if case.test == self._path else ())
        style = self._style(model)
        has_device = not bases and 2 * with_device > len(neighbours)
        return Host(
            self._path,
            owner,
            bases,
            style,
            spellings,
            frozenset() if style.is_unittest else fixtures,
            has_device,
            names,
        )

    def mentions(self, case: ReplayCase) -> bool:
        return bool(re.search(rf"\b{re.escape(case.subject.partition('.')[0])}\b", self._text))

    def style_of(self, owner: str) -> AssertionStyle:
        return self._style(next((each for each in self._classes if each.name == owner), None))

    def _owner(self, case: ReplayCase) -> tuple[str, str]:
        """Returns the class that tests the same subject, or else a new one if the file has only classes."""
        subject = case.subject.partition(".")[0]
        words = snake(subject).replace("_", "")
        mention = re.compile(rf"\b{re.escape(subject)}\b")

        def fitness(node: ast.ClassDef) -> tuple[bool, int, bool]:
            is_named = subject_of(node.name) == words
            return is_named, len(mention.findall(unparse(node))), node.name == case.test_class

        best = max(self._classes, key=fitness, default=None)
        functions = _tests(self._tree.body)
        in_functions = sum(len(mention.findall(unparse(node))) for node in functions)
        if best and any(fitness(best)) and (fitness(best)[0] or fitness(best)[1] >= in_functions):
            return best.name, ""
        if not best or functions:
            return "", ""
        name = "".join(word[0].upper() + word[1:] for word in subject.split("_") if word)
        name = f"Test{name}" if best.name.startswith("Test") else f"{name}Test"
        return ("", "") if name in self._taken else (name, f"({', '.join(map(unparse, best.bases))})")

    def _style(self, owner: ast.ClassDef | None) -> AssertionStyle:
        own = unparse(owner) if owner else ""
        helpers = Counter(_COMPARING.findall(own)) + Counter(
            name for name in _COMPARING.findall(self._text) if name.partition(".")[0] in self._taken
        )
        usual, ranked = AssertionStyle(), [name for name, _ in helpers.most_common()]
        is_case = owner is not None and any("TestCase" in unparse(base) for base in owner.bases)
        return AssertionStyle(
            next((name for name in ranked if not name.startswith(_OF_ARRAYS)), usual.tensors),
            next((name for name in ranked if name.startswith(_OF_ARRAYS)), usual.arrays),
            bool(re.search(r"self\.assert[A-Z]", own)) or (is_case and "pytest" not in self._imported),
        )

    @functools.cached_property
    def _fixtures(self) -> list[str]:
        functions = (node for node in self._tree.body if isinstance(node, ast.FunctionDef))
        plain = ("pytest.fixture", "pytest.fixture()")
        return [
            node.name
            for node in functions
            if any(unparse(each) in plain for each in node.decorator_list) and not node.args.args
        ]

    def _spelling(self, line: str, source: str) -> str:
        """Finds the module through which the file reaches the name that `line` imports."""
        module, name = line.split()[1], line.split()[-1]
        if not line.startswith("from") or name in self._taken:
            return ""
        if f"from {module} import *" in self._imported:
            return name
        own = "." + source.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        uses = Counter(re.findall(r"(?<![\w.])([A-Za-z_][\w.]*)\.(\w+)", self._text))
        for (prefix, used), _ in uses.most_common():
            head, dot, rest = prefix.partition(".")
            if head in self._imported:
                target = target_of(self._imported[head]) + dot + rest
                is_of_package = target.partition(".")[0] == module.partition(".")[0] or target.startswith(".")
                if target == module or (
                    is_of_package and (used == name or own.endswith(f".{target.lstrip('.')}"))
                ):
                    return f"{prefix}.{name}"
        return ""


def subject_of(test_class: str) -> str:
    """What a class is named after, in lower case and without underscores: `diceloss` for `TestDiceLoss`."""
    return snake(test_class).replace("_", "").removeprefix("test").removesuffix("test")


def _tests(body: list[ast.stmt]) -> list[FunctionNode]:
    return [node for node in body if isinstance(node, FunctionNode) and node.name.startswith("test")]

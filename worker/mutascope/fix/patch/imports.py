"""Reads the imports of a test file, and finds the places for new ones."""

import ast
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mutascope.fix.codegen.formatting import Layout, formatted
from mutascope.syntax import unparse
from mutascope.syntax.queries import DefinitionNode, first_line

_LIBRARIES = ("absl", "jax", "numpy", "pytest", "scipy", "torch")
#: The index of the first line that is replaced, the index after the last, and the new text.
LineChange = tuple[int, int, str]


def split_lines(text: str) -> list[str]:
    """Splits lines as git does, so a form feed or a lone carriage return does not end one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def is_guarded(text: str) -> bool:
    """Whether a test file skips itself or edits `sys.path`, which a new file beside it would miss."""
    return bool(re.search(r"(?m)importorskip\(|allow_module_level|sys\.path\b|^pytestmark\b.*skip", text))


class Imports:
    """Collects the imports that new code needs in a file."""

    def __init__(self, text: str, tree: ast.Module, path: str) -> None:
        self._imported, self.taken = bindings(tree)
        self._is_late, self._module = is_guarded(text), "." + path.removesuffix(".py").replace("/", ".")
        self.added: set[str] = set()

    def shortened(self, code: str) -> str:
        """Writes the parts of torch by the names under which the file imports them, as in `nn.Linear`."""
        targets = {target_of(line): name for name, line in self._imported.items() if line not in self.added}
        for target in sorted(
            (each for each in targets if f"{each}.".startswith("torch.")), key=len, reverse=True
        ):
            if not re.search(rf"\b{targets[target]} = ", code):
                code = re.sub(rf"(?<![\w.])(?<!import ){re.escape(target)}\b", targets[target], code)
        return code

    def bring(self, lines: Iterable[str], code: str) -> set[str]:
        """Adds the imports that `code` uses to the top. Returns those that must go inside it instead."""
        used = set(re.findall(r"(?<![\w.])\w+", code))
        return {line for line in sorted(lines) if bound(line)[0] in used and not self._provide(line)}

    def _provide(self, line: str) -> bool:
        name, package = bound(line)
        if name in self.taken:
            known = self._imported.get(name, "")
            # Assume that `from a import X` and `from a.b import X` agree. If not, the proof fails.
            is_alike = (
                known.startswith("from") and known not in self.added and bound(known)[1] in (package, "")
            )
            is_own = self._module.endswith(f".{line.split()[1]}")
            return known == line or (line.startswith("from") and (is_alike or is_own))
        if self._is_late and package != "pytest" and package not in sys.stdlib_module_names:
            return False
        self.taken.add(name)
        self.added.add(line)
        self._imported[name] = line
        return True


def bound(line: str) -> tuple[str, str]:
    """The name that an import binds, and its top package."""
    words = line.split()
    return words[-1].partition(".")[0], words[1].partition(".")[0]


def target_of(line: str) -> str:
    """The dotted name of what an import of one name binds."""
    words = line.split()
    return f"{words[1]}.{words[3]}" if words[0] == "from" else words[1]


def bindings(tree: ast.Module) -> tuple[dict[str, str], set[str]]:
    """Returns the top-level imports by bound name, and all names that may be bound at the top level."""
    imported, taken = {}, set()
    for statement in tree.body:
        is_definition = isinstance(statement, DefinitionNode)
        for node in [statement] if is_definition else ast.walk(statement):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for alias in node.names:
                    single = (
                        ast.Import([alias])
                        if isinstance(node, ast.Import)
                        else ast.ImportFrom(node.module, [alias], node.level)
                    )
                    name = (alias.asname or alias.name).partition(".")[0]
                    name = unparse(single) if name == "*" else name
                    taken.add(name)
                    is_plain = isinstance(node, ast.Import) and not alias.asname
                    if node is statement:
                        imported[name] = f"import {name}" if is_plain else unparse(single)
            elif is_definition or isinstance(getattr(node, "ctx", None), ast.Store):
                name = getattr(node, "name", None) or getattr(node, "id", "")
                taken.add(name)
                imported.pop(name, None)
        if isinstance(statement, ast.Assign) and (
            skipping := re.fullmatch(r"(\w+) = pytest\.importorskip\('([\w.]+)'.*", unparse(statement))
        ):
            name, module = skipping.groups()
            imported[name] = f"import {module}" if name == module else f"import {module} as {name}"
    return imported, taken


def import_block(imports: Iterable[str], layout: Layout) -> str:
    """Sorts imports into sections for the standard library, third-party libraries and the project."""
    sections: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for line in sorted(imports, key=_order):
        head, _, name = line.rpartition(" ") if line.startswith("from") else (line, "", "")
        sections[_section(line)].setdefault(head, []).append(name)
    texts = (
        "".join(
            f"{head} {', '.join(sorted(names, key=_name_order))}\n" for head, names in sections[rank].items()
        )
        for rank in sorted(sections)
    )
    return formatted("\n".join(texts), layout)


def changes(text: str, tree: ast.Module, lines: Collection[str], layout: Layout) -> list[LineChange]:
    """Returns the changes that add imports. A name joins a statement that imports from the same module."""
    head = itertools.takewhile(lambda node: not isinstance(node, DefinitionNode), tree.body)
    existing = [node for node in head if isinstance(node, (ast.Import, ast.ImportFrom))]
    if not existing:
        return [_as_first(tree, import_block(lines, layout))] if lines else []
    source, joining, apart = split_lines(text), defaultdict(list), defaultdict(list)
    for line in lines:
        alike = (
            each
            for each in existing
            if isinstance(each, ast.ImportFrom) and line.startswith(f"from {each.module} ")
        )
        plain = (
            each
            for each in alike
            if not each.level and not re.search("[#*;]", "".join(source[each.lineno - 1 : each.end_lineno]))
        )
        if node := next(plain, None):
            joining[node].append(line.split()[-1])
        else:
            apart[_place(existing, line)].append(line)
    found = [
        (at, at, before + import_block(own, layout) + after) for (at, before, after), own in apart.items()
    ]
    for node, new in joining.items():
        names, end = list(map(unparse, node.names)), node.end_lineno or 0
        for name in new:
            names.insert(sum(_name_order(each) < _name_order(name) for each in names), name)
        comma = "," if re.search(r",\s*\)\s*$", "".join(source[node.lineno - 1 : end])) else ""
        found.append(
            (
                node.lineno - 1,
                end,
                formatted(f"from {node.module} import ({', '.join(names)}{comma})\n", layout),
            )
        )
    return found


def _as_first(tree: ast.Module, block: str) -> LineChange:
    if ast.get_docstring(tree) is not None:
        return (end := tree.body[0].end_lineno or 0), end, f"\n{block}"
    starts = [first_line(node) if isinstance(node, DefinitionNode) else node.lineno for node in tree.body[:1]]
    return (start := min(starts, default=1) - 1), start, f"{block}\n\n"


def _place(existing: Sequence[ast.stmt], line: str) -> tuple[int, str, str]:
    """Returns the line after which an import keeps the order, and any blank line before and after it."""
    found = [(unparse(node), node) for node in existing]
    alike = [(text, node) for text, node in found if bound(text)[1] == bound(line)[1]]
    if alike := alike or [(text, node) for text, node in found if _section(text) == _section(line)]:
        later = next((node for text, node in alike if _order(text) > _order(line)), None)
        return later.lineno - 1 if later else alike[-1][1].end_lineno or 0, "", ""
    if later := next((node for text, node in found if _section(text) > _section(line)), None):
        return later.lineno - 1, "", "\n"
    return existing[-1].end_lineno or 0, "\n", ""


def _section(line: str) -> int:
    package = bound(line)[1]
    return (
        0
        if package == "__future__"
        else 1
        if package in sys.stdlib_module_names
        else 2
        if package in _LIBRARIES
        else 3
    )


def _order(line: str) -> tuple[bool, str]:
    return line.startswith("from"), line.split()[1].lower()


def _name_order(name: str) -> tuple[bool, str]:
    return not name[:1].isupper(), name.lower()

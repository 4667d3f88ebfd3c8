"""Which operators a run can use: the built-in ones, and those that plugins add through an entry point."""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType

import libcst as cst

import mutascope.mutate.operators.general
import mutascope.mutate.operators.ml
import mutascope.mutate.operators.omissions  # noqa: F401 - importing these declares the built-in operators
from mutascope.errors import BadInput
from mutascope.mutate.operators import CUSTOM, GENERAL, ML, ML_FAMILIES, OMISSIONS, OPERATORS, Edit, Operator
from mutascope.mutate.tree import Site, UnreliableColumns
from mutascope.text import headline

GROUP = "mutascope.operators"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


@dataclasses.dataclass(frozen=True)
class OperatorPlugin:
    operator: Operator
    #: The entry point and its distribution, as named in error messages.
    origin: str

    def guarded(self, path: str, is_chosen: bool) -> Operator:
        """Wraps the operator so that its failures raise BadInput, or are ignored if it is not selected."""

        def edits(site: Site) -> Iterator[Edit]:
            try:
                found = list(self.operator.edits(site) or ())
                fault = next(filter(None, (_fault(edit, site.tree.source.text) for edit in found)), "")
            except (UnreliableColumns, RecursionError):
                raise
            except (Exception, SystemExit) as error:
                fault = f"raised {_described(error)}"
            if not fault:
                yield from found
            elif is_chosen:
                name, line = self.operator.name, site.tree.rows(site.node)[0]
                raise BadInput(
                    f"The operator {name!r} of {self.origin} {fault}, at {path}:{line}. "
                    f"Fix it, or use `mutascope run --skip-operator {name}`."
                )

        kinds = tuple(dict.fromkeys(kind for base in self.operator.nodes for kind in _with_subclasses(base)))
        return dataclasses.replace(self.operator, nodes=kinds, edits=edits)


def available() -> list[Operator]:
    return [*OPERATORS, *(plugin.operator for plugin in installed())]


def known_names() -> tuple[str, ...]:
    """Returns the names of all operators and families."""
    return tuple(dict.fromkeys(name for each in available() for name in (*each.families, each.name)))


def select(wanted: Collection[str] = (), skipped: Collection[str] = ()) -> list[Operator]:
    """Returns the wanted operators, or all if none is named, without the skipped ones."""

    def is_among(operator: Operator, names: Collection[str]) -> bool:
        return any(name in names for name in (operator.name, *operator.families))

    chosen = [each for each in available() if not wanted or is_among(each, wanted)]
    if not (chosen := [each for each in chosen if not is_among(each, skipped)]):
        raise BadInput(f"Skipping {', '.join(skipped)} leaves no operator. `mutascope operators` lists them.")
    return chosen


@functools.cache
def installed() -> tuple[OperatorPlugin, ...]:
    """Loads the plugins, sorted by entry point so that every machine has the same order. Raises BadInput."""
    plugins: list[OperatorPlugin] = []
    for point in sorted(entry_points(group=GROUP), key=lambda point: (point.name, point.value)):
        origin = f"the entry point {point.name} = {point.value}"
        origin += f" ({point.dist.name})" if point.dist else ""
        for operator in _load(point, origin, [each.operator for each in plugins]):
            if fault := _flaw(operator) or _clash(operator, plugins):
                raise BadInput(f"The operator {operator.name!r} of {origin} {fault}.")
            plugins.append(OperatorPlugin(operator, origin))
    return tuple(plugins)


def _load(point: EntryPoint, origin: str, known: list[Operator]) -> list[Operator]:
    """Returns the new operators that an entry point names, or that importing its module declares."""
    count = len(OPERATORS)
    try:
        target = point.load()
        found = OPERATORS[count:]
    except (Exception, SystemExit) as error:
        raise BadInput(f"Cannot load operators from {origin}: {_described(error)}.") from None
    finally:
        del OPERATORS[count:]
    if isinstance(target, ModuleType):
        named = list(vars(target).values())
        is_known = any(getattr(each.edits, "__module__", "") == target.__name__ for each in known)
    else:
        named = list(target) if isinstance(target, (list, tuple)) else [target]
        is_known = any(each.edits in named for each in known)
    found += [each for each in named if isinstance(each, Operator) and each not in found]
    if not found and not is_known:
        raise BadInput(
            f"Found no operator in {origin}. Name an Operator, a list of them or a module with @operator."
        )
    return [each for each in found if each not in known]


def _flaw(operator: Operator) -> str:
    if not all(isinstance(text, str) and _NAME.fullmatch(text) for text in (operator.name, operator.family)):
        return "needs a name and a family made of letters, digits and hyphens"
    nodes = operator.nodes if isinstance(operator.nodes, (tuple, list)) else ()
    if not nodes or not all(isinstance(kind, type) and issubclass(kind, cst.CSTNode) for kind in nodes):
        return "needs a tuple of libcst node classes, such as (libcst.Call,)"
    pairs = operator.examples if isinstance(operator.examples, (tuple, list)) else [None]
    if not all(isinstance(pair, (tuple, list)) and list(map(type, pair)) == [str, str] for pair in pairs):
        return "needs examples that are pairs of strings, before and after"
    if GENERAL in operator.families:
        return f"cannot join the family {operator.family!r}"
    return "" if callable(operator.edits) else "needs a function that yields its edits"


def _clash(operator: Operator, plugins: list[OperatorPlugin]) -> str:
    owners = {each.name: "a built-in operator" for each in OPERATORS}
    owners |= {each.operator.name: f"an operator of {each.origin}" for each in plugins}
    if operator.family in owners:
        return f"has a family with the name of {owners[operator.family]}"
    families = [GENERAL, OMISSIONS, ML, CUSTOM, *ML_FAMILIES, operator.family]
    families += (each.operator.family for each in plugins)
    owners |= dict.fromkeys(families, "a family")
    return f"has the name of {owners[operator.name]}" if operator.name in owners else ""


def _fault(edit: object, text: str) -> str:
    if not (isinstance(edit, Edit) and isinstance(edit.replacement, str) and isinstance(edit.variant, str)):
        return f"gave {headline(repr(edit), 80)} and not an Edit with text"
    is_pair = isinstance(edit.span, tuple) and list(map(type, edit.span)) == [int, int]
    if not is_pair or not 0 <= edit.span[0] <= edit.span[1] <= len(text):
        return f"gave the span {edit.span!r}, which does not lie in the file's {len(text):,} characters"
    return ""


def _with_subclasses(kind: type[cst.CSTNode]) -> Iterator[type[cst.CSTNode]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {headline(str(error))}".removesuffix(": ")

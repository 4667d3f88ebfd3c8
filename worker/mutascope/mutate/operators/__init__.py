"""The API for writing an operator, with the built-in operators in `general`, `omissions` and `ml`.

An operator is a name, the bug that it stands for, examples, and a function that gets a syntax node and
yields edits. `selection` lists the operators that a run can use, including those of plugins.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import libcst as cst

from mutascope.mutate.names import resolve_name
from mutascope.mutate.tree import Site, cached_per_site

GENERAL, ML, CUSTOM = "general", "ml", "custom"
#: Selecting `ml` selects all of these families.
ML_FAMILIES = ("shapes", "gradients", "state", "numerics", "layers", "training", "data")
#: Selecting `general` selects this family too. Where an operator of another family makes the same edit, that
#: one gives the mutant its id.
OMISSIONS = "omissions"


@dataclass(frozen=True)
class Edit:
    span: tuple[int, int]
    replacement: str
    #: Distinguishes several edits of one node. It goes into the id, so it must not depend on formatting.
    variant: str = ""


Generator = Callable[[Site], Iterator[Edit]]


@dataclass(frozen=True)
class Operator:
    name: str
    nodes: tuple[type[cst.CSTNode], ...]
    #: Pairs of code before and after. They serve as the operator's test and as its entry in the docs.
    examples: tuple[tuple[str, str], ...]
    edits: Generator
    family: str = CUSTOM
    #: One sentence on the bug that its mutants stand for.
    bug: str = ""

    @property
    def families(self) -> tuple[str, ...]:
        if self.family == OMISSIONS:
            return GENERAL, OMISSIONS
        return (ML, self.family) if self.family in ML_FAMILIES else (self.family,)


#: All declared operators. If two general or two ML operators make the same edit, the earlier one names it.
OPERATORS: list[Operator] = []


def operator(
    name: str,
    nodes: tuple[type[cst.CSTNode], ...],
    *examples: tuple[str, str],
    family: str = CUSTOM,
    bug: str = "",
) -> Callable[[Generator], Generator]:
    def register(edits: Generator) -> Generator:
        OPERATORS.append(Operator(name, nodes, examples, edits, family, bug))
        return edits

    return register


@cached_per_site
def full_name(site: Site) -> str:
    """Resolves imports: `F.relu` gives "torch.nn.functional.relu", `len` "builtins.len", a variable ""."""
    node = site.node
    if isinstance(node, cst.Attribute):
        owner = full_name(site.child("value"))
        return owner and f"{owner}.{node.attr.value}"
    return resolve_name(site, node.value) if isinstance(node, cst.Name) else ""

"""Which operators a run uses."""

from collections.abc import Collection

from mutascope.errors import BadInput
from mutascope.mutate.operators import OPERATORS, Operator
from mutascope.mutate.operators.plugins import installed


def available() -> list[Operator]:
    return [*OPERATORS, *(plugin.operator for plugin in installed())]


def known_names() -> tuple[str, ...]:
    """Of operators and families."""
    return tuple(dict.fromkeys(name for each in available() for name in (*each.families, each.name)))


def select(wanted: Collection[str] = (), skipped: Collection[str] = ()) -> list[Operator]:
    """The wanted ones, or all if none is named, less the skipped ones."""

    def is_among(operator: Operator, names: Collection[str]) -> bool:
        return any(name in names for name in (operator.name, *operator.families))

    chosen = [each for each in available() if not wanted or is_among(each, wanted)]
    if not (chosen := [each for each in chosen if not is_among(each, skipped)]):
        raise BadInput(f"Skipping {', '.join(skipped)} leaves no operator. `mutascope operators` lists them.")
    return chosen

"""The operator that moves, adds or drops an `int()`."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import is_own_attribute, look_up
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis import array_names
from ..analysis.calls import called, makers
from ..analysis.kinds import ValueKind, is_array, kind
from ..analysis.nodes import integer, is_compared, number, occurrences, sides, sign, targets
from ..analysis.words import all_words, label, split, words
from ..edits import PRODUCT, UNARY, keep, replace, text, wrap
from .decorator import ml_operator

_FRACTIONS = vocabulary("""
    ratio fraction frac rate prob p pct percent percentage share factor scale progress seconds duration
    time start onset offset overlap mult multiplier split margin
""")


def _truncated(site: Site | None) -> Site | None:
    """Returns the argument of `int(...)`, if the site is such a call."""
    call = called(site, "int")
    if call and call.full == "builtins.int" and len(call.arguments) == len(call.operands) == 1:
        return call.operands[0]
    return None


def _is_whole(site: Site) -> bool:
    if sign(site) in ("+", "-", "*"):
        return all(map(_is_whole, sides(site)))
    is_counted = called(site, "len", "int", "size", "numel", "round")
    if is_counted or integer(site) is not None or sign(site) == "//":
        return True
    if made := makers(site):
        return all(call.name in ("len", "int") for call in made)
    named = split(label(site))
    is_rate = named[-2:] in (("sample", "rate"), ("sampling", "rate")) or named == ("sr",)
    is_size = words(site) & (array_names.SIZE_WORDS | {"shape", "h", "w", "itemsize"})
    return is_rate or bool(is_size and not words(site) & _FRACTIONS)


def _is_fraction(site: Site) -> bool:
    if sign(site) == "/" or called(site, "rand", "random", "uniform"):
        return True
    if sign(site) in ("+", "-", "*"):
        return any(map(_is_fraction, sides(site)))
    if (value := number(site)) is not None:
        return value % 1 != 0
    return not _is_whole(site) and bool(words(site) & _FRACTIONS)


@ml_operator(
    "misplace-int",
    "data",
    "A fraction is cut to a whole number too early, too late or not at all.",
    (cst.Call, cst.BinaryOperation),
    ("np.arange(int(len(x) * ratio))", "np.arange(len(x) * int(ratio))"),
    ("start = int(np.random.rand() * hop) / hop", "start = int(int(np.random.rand() * hop) / hop)"),
    ("start = int(np.random.rand() * hop) / hop", "start = np.random.rand() * hop / hop"),
    ("np.arange(int(seconds) * hop)", "np.arange(int(seconds * hop))"),
    ("np.cos(step / total_steps)", "np.cos(int(step / total_steps))"),
)
def _misplace_int(site: Site) -> Iterator[Edit]:
    if inner := _truncated(site):
        yield from _too_early(site, inner)
        if (sign(inner) in ("*", "/") or _is_fraction(inner)) and _may_be_float(site):
            yield keep(site, inner, "dropped")
    elif sign(site) == "*":
        yield from _too_late(site)
    elif sign(site) == "/" and _is_ratio_of_counts(site) and not _is_rounded(site):
        yield wrap(site, "int", variant="added")


def _too_early(site: Site, inner: Site) -> Iterator[Edit]:
    if sign(inner) != "*" or any(kind(each) is ValueKind.OTHER for each in sides(inner)):
        return
    loose = [each for each in sides(inner) if not _is_whole(each)]
    if not loose:
        return
    cut = next(filter(_is_fraction, reversed(loose)), loose[-1])
    # The result must stay an integer, or it would only crash as an index.
    if all(_is_whole(each) for each in sides(inner) if each is not cut):
        factors = (f"int({site.tree.text(cut.node)})" if each is cut else text(each) for each in sides(inner))
        yield replace(site, " * ".join(factors), PRODUCT, "early")
    else:
        yield wrap(cut, "int", variant="early")


def _too_late(product: Site) -> Iterator[Edit]:
    left, right = sides(product)
    for one, other in ((left, right), (right, left)):
        inner = _truncated(one)
        if not inner or _is_whole(inner) or isinstance(inner.node, cst.Comparison):
            continue
        if not is_array(other) and kind(other) is not ValueKind.OTHER:
            first, second = (inner, right) if one is left else (left, inner)
            yield replace(product, f"int({text(first, PRODUCT)} * {text(second, UNARY)})", variant="late")
            return


def _is_ratio_of_counts(site: Site) -> bool:
    if any(map(is_array, sides(site))) or kind(sides(site)[0]) is ValueKind.OTHER or look_up(site, "int"):
        return False
    top = sides(site)[0]
    is_progress = all_words(top) & {"step", "epoch", "iter", "iteration"} and all(map(_is_whole, sides(site)))
    return bool(is_progress and "size" not in all_words(top)) or _truncated(top) is not None


def _is_rounded(site: Site) -> bool:
    return any(called(outer, "int", "floor", "ceil", "round") for outer, _ in site.upwards())


def _may_be_float(site: Site, is_named: bool = False) -> bool:
    """Whether a float would work here, because the value is not used as an index or a count."""
    user = site.parent
    if sign(user) == "/" or is_compared(site) or isinstance(site.parent_node, cst.Return):
        return True
    if user and sign(user) in ("+", "-", "*"):
        return _may_be_float(user, is_named)
    named = targets(user)
    if is_named or len(named) != 1 or not label(named[0]):
        return _truncated(user.parent if user else None) is not None and is_named
    region = site.enclosing(cst.ClassDef if is_own_attribute(named[0]) else cst.FunctionDef) or site.tree.root
    uses = [each for each in occurrences(region, named[0]) if each.field != "target"]
    return bool(uses) and all(_may_be_float(each, is_named=True) for each in uses)

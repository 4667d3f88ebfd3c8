"""Operators that make code modify a tensor that other code still uses."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings, is_own_attribute
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis import array_names, flow
from ..analysis.calls import CallSite, array_call, call_at, called, consumer, dialect_of
from ..analysis.kinds import ValueKind, is_array, kind, libraries, may_be_array
from ..analysis.nodes import code, constant, is_bracketed, sides, sign, statement_of, targets
from ..analysis.words import all_words, label, words
from ..call_edits import add, as_method
from ..edits import LOOSE, flip, keep, replace, span, text
from .decorator import CALLS, ml_operator

#: Methods that keep the shape and dtype, and have an in-place variant ending in `_`.
_WITH_IN_PLACE = vocabulary("""
    add sub mul div pow neg abs exp log log1p sqrt rsqrt square reciprocal clamp clamp_min clamp_max clip
    sigmoid tanh relu masked_fill masked_scatter scatter scatter_add index_add index_fill index_copy lerp
    addcmul addcdiv tril triu sign nan_to_num
""")
_COMPUTING = array_names.ARRAY_METHODS | _WITH_IN_PLACE
_SETTINGS_WORDS = vocabulary("config cfg kwargs args cfgs")
_METHODS = {"+": "add_", "-": "sub_", "*": "mul_", "/": "div_"}
_WITH_FLAG = vocabulary("relu relu6 leaky_relu elu selu silu mish hardtanh hardswish dropout dropout2d")
_WITH_OUT = vocabulary(
    "add subtract multiply divide clip maximum minimum exp log sqrt square abs negative tanh"
)


@ml_operator(
    "drop-copy",
    "state",
    "A snapshot shares memory with live values, and changes when they do.",
    CALLS,
    ("best = weight.detach().clone()", "best = weight.detach()"),
    ("best = copy.deepcopy(model.state_dict())", "best = model.state_dict()"),
    ("y = np.copy(x)", "y = x"),
    ("def f(x: np.ndarray): return x.copy()", "def f(x: np.ndarray): return x"),
)
def _drop_copy(site: Site) -> Iterator[Edit]:
    call = called(site, "clone", "copy", "deepcopy", "array")
    subject = call.subject if call else None
    if not call or not subject or site.stands_alone or not _is_copy(call, subject):
        return
    inner = subject
    while (made := call_at(inner)) and flow.is_view(made) and made.subject:
        inner = made.subject
    is_new = sign(inner) or (made and made.is_on_arrays and made.name in _COMPUTING)
    if not is_new and not _is_used_up(site):
        yield keep(site, subject)


def _is_copy(call: CallSite, subject: Site) -> bool:
    if call.full == "numpy.array" and call.keywords.keys() == {"copy"}:
        return constant(call.keywords["copy"]) == "True" and may_be_array(subject)
    if len(call.operands) > 1 or call.keywords.keys() - {"memory_format", "order", "input", "a"}:
        return False
    if call.name == "deepcopy":
        return call.full == "copy.deepcopy" and not words(subject) & _SETTINGS_WORDS
    if call.name == "clone":  # a Flax module's `clone` copies no array
        return call.is_on_arrays and (is_array(subject) or libraries(call.site.tree.root) != {"jax"})
    if call.name == "array":
        # `np.array(x)` is a plain copy only if `x` is already a NumPy array.
        notes = (note for each in bindings(subject) for note in each.site.each("annotation"))
        return call.full == "numpy.array" and any("ndarray" in all_words(note) for note in notes)
    if not call.receiver:
        return call.full == "numpy.copy"
    return is_array(subject) and call.dialect != "jax"  # JAX arrays cannot change, so copies do not matter


def _is_used_up(site: Site) -> bool:
    """Whether the next operation makes a new tensor anyway, so that the copy has no effect."""
    while (user := consumer(site)) and user.subject is site and flow.is_view(user):
        site = user.site
    if user and user.is_on_arrays and not flow.is_in_place(user):
        return user.name in _COMPUTING | {"item", "tolist", "cat"}
    return isinstance(site.parent_node, (cst.BinaryOperation, cst.UnaryOperation))


@ml_operator(
    "make-in-place",
    "state",
    "An operation overwrites a tensor that its caller, or a later line, still needs.",
    (cst.Call, cst.BinaryOperation),
    ("def f(x): return x.clamp(min=0)", "def f(x): return x.clamp_(min=0)"),
    ("def f(x): return torch.add(x, 1)", "def f(x): return x.add_(1)"),
    ("def f(x): return F.relu(x)", "def f(x): return F.relu(x, inplace=True)"),
    ("def f(x): x = x - np.mean(x)", "def f(x): x -= np.mean(x)"),
    ("def f(x: torch.Tensor): return x * 2", "def f(x: torch.Tensor): return x.mul_(2)"),
    ("def f(x): return np.clip(x, 0, 1)", "def f(x): return np.clip(x, 0, 1, out=x)"),
)
def _make_in_place(site: Site) -> Iterator[Edit]:
    if isinstance(site.node, cst.BinaryOperation):
        yield from _overwrite(site)
        return
    call = array_call(site, *_WITH_IN_PLACE, *_WITH_FLAG, *_WITH_OUT)
    if not call or not call.operands or site.stands_alone or call.keywords.keys() & {"out", "dtype"}:
        return
    subject = call.operands[0]
    # Sets have `add` and regular expressions have `sub`, so these two must have exactly two operands.
    is_telling = call.library != "numpy" and (call.name not in ("add", "sub") or len(call.operands) == 2)
    if not (is_array(subject) or (is_telling and may_be_array(subject))) or not _would_show(subject):
        return
    if call.full.startswith("torch.nn.functional.") and call.name in _WITH_FLAG:
        if flag := call.keywords.get("inplace"):
            if constant(flag) == "False":
                yield flip(flag)
        elif len(call.operands) <= {"dropout": 3, "dropout2d": 3, "leaky_relu": 2}.get(call.name, 1):
            yield from add(call, "inplace=True")
    elif call.full == f"numpy.{call.name}" and call.name in _WITH_OUT and not is_own_attribute(subject):
        yield from add(call, f"out={text(subject)}")
    elif call.name in _WITH_IN_PLACE and call.dialect == "torch" and call.full in ("", f"torch.{call.name}"):
        yield from as_method(call, f"{call.name}_")


def _would_show(value: Site) -> bool:
    """Whether other code would see an in-place change of the value, and autograd would allow it."""
    if not label(value) or words(value) & array_names.DISCRETE_WORDS - {"target", "targets"}:
        return False
    if flow.is_leaf(value) and dialect_of(value) == "torch" and not flow.is_without_gradients(value):
        return False
    statement = statement_of(value)
    if not isinstance(value.node, cst.Name):  # the change is invisible if the result replaces the attribute
        return flow.is_shared(value) and code(value) not in map(code, targets(statement))
    return flow.is_shared(value) or (flow.last_binding(value) is not None and flow.is_read_later(value))


def _overwrite(site: Site) -> Iterator[Edit]:
    """Makes an operation in-place, if it is the whole value of an assignment or a `return`."""
    left, right = sides(site)
    if site.field != "value" or sign(site) not in _METHODS or not isinstance(left.node, cst.Name):
        return
    if not isinstance(site.parent_node, (cst.Assign, cst.Return)) or not is_array(left):
        return
    if dialect_of(left) == "jax" or not _would_show(left):
        return
    named = targets(site.parent)
    if list(map(code, named)) == [code(left)] and not is_bracketed(site):
        yield Edit((span(named[0])[1], span(right)[0]), f" {sign(site)}= ")
    # With a tensor on the right, broadcasting could make the result larger than the left side.
    elif dialect_of(left) == "torch" and (kind(right) is ValueKind.NUMBER or flow.is_residual(site)):
        yield replace(site, f"{text(left)}.{_METHODS[sign(site)]}({text(right, LOOSE)})")

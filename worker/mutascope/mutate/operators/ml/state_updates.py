"""Operators that skip the update of a counter, a running statistic or other state."""

from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.names import bindings, is_own_attribute
from mutascope.mutate.operators import Edit
from mutascope.mutate.tree import Site
from mutascope.text import vocabulary

from ..analysis.calls import CallSite, call_at, chain, makers
from ..analysis.flow import is_shared, is_view, last_binding
from ..analysis.kinds import ValueKind, kind, may_be_array
from ..analysis.nodes import code, constant, items, occurrences, targets
from ..analysis.words import function_name, label, split, words
from ..edits import keep, skip
from .decorator import ml_operator

_SETUP = vocabulary("init setup reset load setstate build clear set register configure")
_ACCUMULATING = vocabulary("add_ sub_ mul_ lerp_ addcmul_ addcdiv_ copy_ index_add_ scatter_add_")
_STATE_WORDS = vocabulary("running ema avg average momentum moment buf buffer shadow state cache step count")
_STEPPED = vocabulary("optimizer optim opt scheduler sched scaler ema averager swa")
#: The position and the keyword of the old value in each of optax's update functions.
_OLD_VALUES = {
    "apply_updates": (0, "params"), "incremental_update": (1, "old_tensors"), "safe_increment": (0, "count"),
    "safe_int32_increment": (0, "count"), "periodic_update": (1, "old_tensors"),
    **dict.fromkeys(("update_moment", "tree_update_moment"), (1, "moments")),
    **dict.fromkeys(("update_moment_per_elem_norm", "tree_update_moment_per_elem_norm"), (1, "moments")),
}  # fmt: skip


@ml_operator(
    "skip-state-update",
    "state",
    "A counter, a running statistic or a cache keeps its old value.",
    (cst.Assign, cst.AugAssign, cst.Call),
    ('state["sum"] += grad.square()', "pass"),
    ("self.mean = torch.lerp(self.mean, x, 0.1)", "pass"),
    ("self.running_var.mul_(0.9).add_(var)", "pass"),
    ("params = optax.apply_updates(params, updates)", "params = params"),
    ("state = state.apply_gradients(grads=grads)", "state = state"),
)
def _skip_state_update(site: Site) -> Iterator[Edit]:
    if set(split(function_name(site))) & _SETUP:
        return
    if not (call := call_at(site)):
        named = targets(site)
        if len(named) == 1 and _is_state(named[0]) and _moves_on(site, named[0]):
            yield skip(site)
    elif site.stands_alone:
        if _changes_state(call):
            yield skip(site)
    elif call.name == "apply_gradients" and call.receiver:
        yield keep(site, call.receiver)
    elif call.library == "jax" and call.name in _OLD_VALUES:
        old = call.argument(*_OLD_VALUES[call.name])
        if old:
            yield keep(site, old)


def _is_state(site: Site) -> bool:
    """Whether the value outlives the call, as an attribute of `self` or an optimizer's state does."""
    while isinstance(site.node, (cst.Attribute, cst.Subscript)):
        owner = site.child("value")
        is_variable = label(site) == "value" and any(call.name == "variable" for call in makers(owner))
        if is_variable or is_own_attribute(site) or label(owner) == "state":
            return True
        if label(owner) == "group" and label(site) == "step":
            return True
        site = owner
    return False


def _moves_on(statement: Site, target: Site) -> bool:
    value = statement.child("value")
    call = call_at(value)
    is_own_view = call and is_view(call) and call.subject and code(call.subject) == code(target)
    if kind(value) is ValueKind.OTHER or is_own_view:
        return False
    if isinstance(statement.node, cst.AugAssign) or any(occurrences(value, target)):
        return not isinstance(value.node, (cst.BooleanOperation, cst.IfExp))
    # Mutate `self.prev = x` only if `__init__` also sets it. Otherwise skipping it would only crash.
    is_remembered = words(target) & (_STATE_WORDS | {"prev", "previous", "last", "old", "hidden"})
    has_first = any(function_name(each.site) == "__init__" and each.value for each in bindings(target))
    branch = statement.enclosing(cst.If)
    is_first_value = branch and any(occurrences(branch.child("test"), target))
    return bool(is_remembered and has_first) and not constant(value) and not is_first_value


def _changes_state(call: CallSite) -> bool:
    first = chain(call.site)[-1]
    if not (changed := first.subject):
        return False
    if call.name in ("step", "update", "update_parameters"):
        is_stepped = words(changed) & _STEPPED and not words(changed) & {"state", "params", "defaults"}
        return bool(call.receiver and is_stepped) and may_be_array(changed)
    if first.name.removeprefix("_foreach_") not in _ACCUMULATING:
        return False
    binding = last_binding(changed)
    value = binding.site.first("value") if binding else None
    values = items(value) or [value] if value else []
    is_named = bool(words(changed) & _STATE_WORDS) and is_shared(changed)
    return _is_state(changed) or any(map(_is_state, values)) or is_named

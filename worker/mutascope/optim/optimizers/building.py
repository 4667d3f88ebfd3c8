"""Writes the function that builds an optimizer."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from typing import Any

import torch

from .. import filling
from ..signatures import Signature
from ..source import Source
from ..targets import A_MODEL, AN_OPTIMIZER, Target


def define_maker(
    source: Source,
    name: str,
    target: Target,
    arguments: Mapping[str, Any],
    wraps: Any = None,
    groups: Mapping[str, bool] | None = None,
    has_modes: bool = False,
) -> tuple[Any, str]:
    """A function of `params` and further options, and in short what it calls.

    With `groups`, plain parameters are put into a group with those keys.
    """
    signature, supplied = Signature(target.value), filling.supplied(target, arguments)
    wraps_instance = bool(supplied and re.fullmatch(AN_OPTIMIZER, supplied[0]))
    inner = source.spell(wraps or torch.optim.Adam) + "(params)" * wraps_instance
    named = {each: _handed(each, inner) for each in supplied}
    positional = [named.pop(supplied[0])] if supplied else ["params"]
    named |= filling.guessed(target, arguments) | source.spell_all(arguments)
    before, after = [], []
    if groups is not None:
        before.append(
            f"params = [dict({dict(groups)}, params=params)] if torch.is_tensor(params[0]) else params"
        )
    if "lr" not in signature.parameters and (wraps_instance or not signature.takes_any):
        before.append(f"lr = options.pop('lr', {named.pop('lr', None)})")
        after += ["for group in optimizer.param_groups if lr is not None else ():", "    group['lr'] = lr"]
    if has_modes or all(inspect.isfunction(getattr(target.value, mode, None)) for mode in ("train", "eval")):
        after.append("optimizer.train()")
    callee = source.spell(target.value, target.label)
    call = source.call(callee, positional, named, "options")
    body = [f"optimizer = {call}", *after, "return optimizer"] if after else [f"return {call}"]
    return source.define(name, "params, **options", *before, *body), source.call(callee, positional, named)


def _handed(parameter: str, inner: str) -> str:
    if re.fullmatch(AN_OPTIMIZER, parameter):
        return inner
    if re.fullmatch(A_MODEL, parameter):
        return "torch.nn.ParameterList(params)"
    return "torch.nn.ParameterList(params).named_parameters()" if "named" in parameter else "params"

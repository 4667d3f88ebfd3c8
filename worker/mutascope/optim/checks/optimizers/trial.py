"""Finds out how an optimizer is built and stepped."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any, Callable

import torch

from ... import target_arguments
from ...plan import SuiteTarget
from ...scripts import TargetSource
from ...signatures import Signature
from ...targets import A_MODEL, AN_OPTIMIZER, CheckTarget
from ...verdicts import Skip, describe, error_text, is_deliberate, refusal, refuses
from .steps import StepTrial, takes_steps


def define_maker(
    source: TargetSource,
    name: str,
    target: CheckTarget,
    arguments: Mapping[str, Any],
    wraps: Any = None,
    groups: Mapping[str, bool] | None = None,
    has_modes: bool = False,
) -> tuple[Any, str]:
    """Define a function that builds the optimizer from `params` and options. Also return its call, as source.

    If `groups` is given, plain parameters are put into one group with those keys.
    """
    signature, supplied = Signature(target.value), target_arguments.supplied(target, arguments)
    wraps_instance = bool(supplied and re.fullmatch(AN_OPTIMIZER, supplied[0]))
    inner = source.literal(wraps or torch.optim.Adam) + ("(params)" if wraps_instance else "")
    named = {each: _argument_for(each, inner) for each in supplied}
    positional = [named.pop(supplied[0])] if supplied else ["params"]
    named |= target_arguments.guessed(target, arguments) | source.literals(arguments)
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
    callee = source.literal(target.value, target.label)
    call = source.call(callee, positional, named, "options")
    body = [f"optimizer = {call}", *after, "return optimizer"] if after else [f"return {call}"]
    return source.define(name, "params, **options", *before, *body), source.call(callee, positional, named)


def _argument_for(parameter: str, inner: str) -> str:
    if re.fullmatch(AN_OPTIMIZER, parameter):
        return inner
    if re.fullmatch(A_MODEL, parameter):
        return "torch.nn.ParameterList(params)"
    return "torch.nn.ParameterList(params).named_parameters()" if "named" in parameter else "params"


Shape = tuple[int, ...]
SHAPES: list[Shape] = [(6, 4), (5,), (3, 2, 2, 2), (3, 7)]
SQUARES: list[Shape] = [(4, 4)] * 4
#: These are off by default in many optimizers, and many bugs show only when they are on.
_SWITCHED_ON = {"momentum": 0.9, "weight_decay": 0.1}
#: Matches the errors of an optimizer that expects groups and gets plain parameters.
_WANTS_GROUPS = re.compile("__contains__|too many indices|invalid data type 'str'|'Parameter' object")
_GROUP_KEY = re.compile(r"""[`'"]((?:use|is)_\w+)[`'"]""")


class OptimizerTrial(StepTrial):
    def __init__(self, subject: SuiteTarget, device: str) -> None:
        super().__init__(subject, device)
        self.shapes = SHAPES
        #: Keys that every parameter group must have, such as `use_muon`.
        self.group_keys: dict[str, bool] = {}
        #: The optimizer's defaults, overridden by the user's arguments.
        guessed_rate = {name: float(text) for name, text in subject.guesses.items() if name == "lr"}
        self.values = self.signature.values(guessed_rate | subject.arguments)
        self.options: Mapping[str, Any] = {}
        self._has_modes = False
        #: This is set to `group_keys` once we know that the optimizer accepts only groups.
        self._groups: dict[str, bool] | None = None

    def learn(self) -> None:
        self.vary({})
        if not self._adapted():
            return
        usable = []
        for shape in self.shapes:
            self.shapes = [shape]
            if not self._adapted():
                usable.append(shape)
        # Some checks need at least two parameters.
        for shapes in (usable * 2 if len(usable) == 1 else usable, SQUARES) if usable else ():
            self.shapes = shapes
            if not self._adapted():
                return
        self.shapes = SHAPES
        self.run(takes_steps)

    def _adapted(self) -> Exception | None:
        """Adapt to each error until the optimizer steps. Return the error that remains, if any."""
        while True:
            error = self.attempt()
            if not error or not self._adapt(error):
                return error

    def _adapt(self, error: Exception) -> bool:
        """Adapt only as the error asks. Trying every way until one works would hide bugs in the usual way."""
        text = error_text(error)
        key = _GROUP_KEY.search(text)
        if not self.needs_closure and (refuses(error, "closure") or re.search("missing.*'closure'", text)):
            self.needs_closure = True
        elif not self.sparse and refuses(error, "dense|(only|requires?|expect).*sparse"):
            self.sparse = True
        elif not self.second_order and re.search("create_graph|does not require grad|(?i:hessian)", text):
            self.second_order = True
        elif not self._has_modes and refuses(error, r"train(ing)? mode|\.train\(\)"):
            self._has_modes = True
        elif self._groups is None and (key or _WANTS_GROUPS.search(text)):
            self._groups = self.group_keys
        elif key and key[1] not in self.group_keys:
            self.group_keys[key[1]] = True
            # Optimizers such as Muon take only matrices in a group with this key.
            self.shapes = [shape for shape in self.shapes if len(shape) > 1] or self.shapes
        else:
            return False
        self.vary(self.options)
        return True

    def vary(self, options: Mapping[str, Any]) -> None:
        """Make `make` build the optimizer with these options on top of the user's arguments."""
        self.options = options
        self.context = f"With {format_options(options)}" if options else ""
        target, arguments = self.subject.target, {**self.subject.arguments, **options}
        self.make, built = define_maker(
            self.source, "make", target, arguments, self.subject.wraps, self._groups, self._has_modes
        )
        self.built = self.built if options else built

    def is_free(self, name: str) -> bool:
        """Return whether the optimizer has this argument and the user has not set it."""
        return name in self.values and name not in self.subject.arguments

    def attempt(self, *arguments: Any) -> Exception | None:
        try:
            self.run(takes_steps, *arguments)
        except Exception as error:
            return error
        return None

    @functools.cached_property
    def finest(self) -> Any:
        """The most precise dtype in which the optimizer runs. Runs are compared in it."""
        return torch.float32 if self.attempt(torch.float64) else torch.float64

    def extra_options(self) -> dict[str, Any]:
        """Return options that switch on momentum and weight decay, as far as the optimizer accepts them."""
        switched_off = [name for name in _SWITCHED_ON if self.is_free(name) and self.values[name] == 0]
        found = {name: _SWITCHED_ON[name] for name in switched_off}
        before = self.options
        for options in (found, *({name: found[name]} for name in found)) if found else ():
            self.vary(options)
            error = self.attempt()
            self.vary(before)
            if not error or not is_deliberate(error):
                return options
        return {}

    def variants(self) -> Iterator[None]:
        yield
        if options := self.extra_options():
            self.vary(options)
            yield

    def need_dtype(self, dtype: Any) -> None:
        if error := self.attempt(dtype):
            if is_deliberate(error):
                raise Skip(refusal(error))
            raise Skip(f"It does not run in {dtype}: {describe(error)}")


def format_options(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def with_variants(experiment: Callable[..., object]) -> Callable[[OptimizerTrial], None]:
    def check(trial: OptimizerTrial) -> None:
        for _ in trial.variants():
            trial.run(experiment)

    return check

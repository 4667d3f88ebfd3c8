"""Learns from an optimizer how it is built and driven, and what it refuses by design."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any, Callable

import torch

from .. import filling
from ..planning import Subject
from ..signatures import Signature
from ..targets import A_MODEL, AN_OPTIMIZER, Target
from ..trial import Trial
from ..verdicts import Skip, account, by_design, is_deliberate, refuses, wording
from .stepping import takes_steps

Shape = tuple[int, ...]
SHAPES: list[Shape] = [(6, 4), (5,), (3, 2, 2, 2), (3, 7)]
SQUARES: list[Shape] = [(4, 4)] * 4
#: Off by default in many optimizers, and where many of their bugs are.
_LIVELY = {"momentum": 0.9, "weight_decay": 0.1}
_GROUP_KEY = re.compile(r"""[`'"]((?:use|is)_\w+)[`'"]""")


class OptimizerTrial(Trial):
    def __init__(self, subject: Subject, device: str) -> None:
        super().__init__(subject, device)
        self.shapes = SHAPES
        self.needs_closure = self.second_order = self.sparse = False
        #: What every parameter group must say, such as `use_muon`.
        self.group_keys: dict[str, bool] = {}
        #: The defaults, with the user's arguments.
        self.values = self.signature.values(subject.arguments)
        self.options: Mapping[str, Any] = {}
        self._needs_groups = self._has_modes = False

    def learn(self) -> None:
        self.vary({})
        if not self._adapted():
            return
        usable = []
        for shape in self.shapes:
            self.shapes = [shape]
            usable += [shape] * (not self._adapted())
        # Some checks need one parameter beside another.
        for shapes in (usable * (1 + (len(usable) == 1)), SQUARES) if usable else ():
            self.shapes = shapes
            if not self._adapted():
                return
        self.shapes = SHAPES
        self.run(takes_steps)

    def _adapted(self) -> Exception | None:
        """What still keeps it from stepping, once it has all that it asks for."""
        while True:
            if not (error := self.attempt()) or not self._adapt(error):
                return error

    def _adapt(self, error: Exception) -> bool:
        """Only on evidence: to try each way until one works would hide the bugs of the usual one."""
        said = wording(error)
        key = _GROUP_KEY.search(said)
        if not self.needs_closure and (refuses(error, "closure") or re.search("missing.*'closure'", said)):
            self.needs_closure = True
        elif not self.sparse and refuses(error, "dense|(only|requires?|expect).*sparse"):
            self.sparse = True
        elif not self.second_order and re.search("create_graph|does not require grad|(?i:hessian)", said):
            self.second_order = True
        elif not self._has_modes and refuses(error, r"train(ing)? mode|\.train\(\)"):
            self._has_modes = True
        elif not self._needs_groups and (
            key or re.search("__contains__|too many indices|invalid data type 'str'|'Parameter' object", said)
        ):
            self._needs_groups = True
        elif key and key[1] not in self.group_keys:
            self.group_keys[key[1]] = True
            self.shapes = [
                shape for shape in self.shapes if len(shape) > 1
            ] or self.shapes  # the rest are Adam's
        else:
            return False
        self.vary(self.options)
        return True

    def vary(self, options: Mapping[str, Any]) -> None:
        """From now on, `make` builds it with these on top of the user's arguments."""
        self.options = options
        self.context = (
            "With " + ", ".join(f"{key}={value!r}" for key, value in options.items()) if options else ""
        )
        self.make, built = self.define("make", self.subject.target, {**self.subject.arguments, **options})
        self.built = self.built if options else built

    def define(self, name: str, target: Target, arguments: Mapping[str, Any]) -> tuple[Any, str]:
        """A function of `params` and further options, and in short what it calls."""
        source, signature, lines = self.source, Signature(target.value), []
        named = filling.guessed(target, arguments) | source.spell_all(arguments)
        inner = source.spell(self.subject.wraps or torch.optim.Adam)
        supplied = filling.supplied(target, arguments)
        wraps_instance = bool(supplied) and re.fullmatch(AN_OPTIMIZER, supplied[0])
        takes_lr = "lr" in signature.parameters or (signature.takes_any and not wraps_instance)
        if self._needs_groups:
            lines.append(f"params = [{{'params': params, **{self.group_keys!r}}}]" if self.group_keys else "")
            lines[-1] = lines[-1] or "params = [{'params': params}]"
            lines[-1] += " if torch.is_tensor(params[0]) else params"
        if not takes_lr:
            lines.append(f"lr = options.pop('lr', {named.pop('lr', None)})")
        parts = {}
        for each in supplied:
            if re.fullmatch(AN_OPTIMIZER, each):
                parts[each] = f"{inner}(params)" if wraps_instance else inner
            elif re.fullmatch(A_MODEL, each):
                parts[each] = "torch.nn.ParameterList(params)"
            else:
                parts[each] = (
                    "torch.nn.ParameterList(params).named_parameters()" if "named" in each else "params"
                )
        positional = [parts.pop(supplied[0])] if supplied else ["params"]
        callee = source.spell(target.value, target.label)
        lines.append(f"optimizer = {source.call(callee, positional, parts | named, 'options')}")
        if not takes_lr:
            lines += [
                "for group in optimizer.param_groups if lr is not None else ():",
                "    group['lr'] = lr",
            ]
        if self._has_modes or all(
            inspect.isfunction(getattr(target.value, way, None)) for way in ("train", "eval")
        ):
            lines.append("optimizer.train()")
        if len(lines) == 1:
            lines = [lines[0].replace("optimizer =", "return", 1)]
        else:
            lines.append("return optimizer")
        return source.define(name, "params, **options", *lines), source.call(
            callee, positional, parts | named
        )

    def is_free(self, name: str) -> bool:
        """Whether the optimizer has this argument, and the user has left it to us."""
        return name in self.values and name not in self.subject.arguments

    def attempt(self, *arguments: Any) -> Exception | None:
        try:
            self.run(takes_steps, *arguments)
        except Exception as error:
            return error
        return None

    @functools.cached_property
    def finest(self) -> Any:
        """The dtype in which runs are compared."""
        return torch.float32 if self.attempt(torch.float64) else torch.float64

    def lively(self) -> dict[str, Any]:
        """Momentum and weight decay, where they are off and it takes them."""
        found = {
            name: value for name, value in _LIVELY.items() if self.is_free(name) and self.values[name] == 0
        }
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
        if options := self.lively():
            self.vary(options)
            yield

    def need_dtype(self, dtype: Any) -> None:
        if error := self.attempt(dtype):
            raise Skip(
                by_design(error) if is_deliberate(error) else f"It does not run in {dtype}: {account(error)}"
            )


def varied(experiment: Callable[..., object]) -> Callable[[OptimizerTrial], None]:
    def check(trial: OptimizerTrial) -> None:
        for _ in trial.variants():
            trial.run(experiment)

    return check

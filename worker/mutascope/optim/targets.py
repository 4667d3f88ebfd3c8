"""Finds targets by name or by searching a package, and works out which kind each one is."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import BadInput
from ..golden.imports import import_module, import_name
from ..text import headline
from .catalogue import AVERAGER, KINDS, OPTIMIZER, SCALER, SCHEDULER
from .signatures import Signature

#: Patterns for the names of parameters that take an optimizer, a model or weights.
AN_OPTIMIZER = r"(base_|inner_|wrapped_|init_)?opt(im(izer|iser)?)?"
A_MODEL = r"(\w+_)?(model|module|net|network)"
WEIGHTS = r"(\w+_)?(param(eter)?s|param_groups|weights)"
UPDATES = ("update_parameters", "update_average", "update_params", "update", "step")
_AVERAGING = re.compile(r"(?i:averag|polyak)|(EMA|SWA|Ema|Swa)(?![a-z])")
#: Only modules whose source matches this are imported, because a package may also hold scripts.
_PROMISING = re.compile(
    rb"^\s*class .*(Optim|Adam|SGD|Sched|LR|Warm|Scaler|Averag|EMA|Ema|SWA)", re.MULTILINE
)
_NOT_LIBRARY = re.compile(r"tests?|test_.*|.*_test|conftest|setup|__main__|examples?|scripts?|benchmarks?")


class CheckTarget(NamedTuple):
    #: The target's `module:name`.
    label: str
    value: Any
    kind: str
    #: True if found by searching a package, not named by the user. Its setup errors then become skips.
    is_found: bool = False

    @property
    def name(self) -> str:
        return self.label.rpartition(":")[2]


def resolve(given: Any) -> tuple[str, Any]:
    """Return the label and the object for a `module:name` or for an object."""
    if isinstance(given, str):
        return given, import_name(given)
    inner = getattr(given, "func", given)
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    return f"{getattr(inner, '__module__', '')}:{name}", given


def named(given: Any, kind: str | None, arguments: dict[str, Any]) -> CheckTarget:
    """Return the target that the user has named. Raises BadInput."""
    label, value = resolve(given)
    if not callable(value) or (not inspect.isclass(value) and _has(value, "state_dict")):
        raise BadInput(f"{label} is a {type(value).__name__}. Pass a class, or a function that builds one.")
    kind = kind or (kind_of(value, is_named=True) if inspect.isclass(value) else _made(value, arguments))
    if not kind:
        raise BadInput(
            f"{label} is not an optimizer, scheduler, loss scaler or weight averager, and builds none. "
            "Pass such a class, as in torch.optim:Adam, or a function that takes `params`, `optimizer` or "
            f"`model` and returns one. If it is one, set its kind: {', '.join(KINDS)}."
        )
    return CheckTarget(label, value, kind)


def _has(value: Any, *names: str) -> bool:
    return all(hasattr(value, name) for name in names)


def is_scaler_adapter(value: Any) -> bool:
    return _has(value, "train_step", "get_scale")


def is_like_grad_scaler(value: Any) -> bool:
    return _has(value, "scale", "step", "update", "get_scale")


def kind_of(cls: Any, is_named: bool) -> str | None:
    import torch

    first = Signature(cls).first
    scales = _has(cls, "update_scale") or _has(cls, "backward", "loss_scale")
    has_scaler_methods = scales or is_scaler_adapter(cls) or is_like_grad_scaler(cls)
    if has_scaler_methods or re.search("(Loss|Grad)Scale", cls.__name__):
        return SCALER
    if issubclass(cls, torch.optim.Optimizer):
        return OPTIMIZER
    if re.fullmatch(AN_OPTIMIZER, first) and (_has(cls, "step") or _has(cls, "dampening")):
        # Many schedulers forward `zero_grad` too, but they take no closure and have no groups.
        is_wrapper = _has(cls, "zero_grad", "step") and not _has(cls, "get_lr")
        is_wrapper = is_wrapper and (_has(cls, "param_groups") or "closure" in Signature(cls.step).parameters)
        return OPTIMIZER if is_wrapper else SCHEDULER
    if issubclass(cls, torch.optim.lr_scheduler.LRScheduler):
        return SCHEDULER
    updates = [name for name in UPDATES if _has(cls, name)]
    if re.fullmatch(f"{A_MODEL}|{WEIGHTS}", first):
        if _AVERAGING.search(cls.__name__) or (is_named and updates not in ([], ["step"])):
            return AVERAGER
        can_step = "step" in updates and not issubclass(cls, torch.nn.Module)
        if can_step and (is_named or _has(cls, "zero_grad")):
            return OPTIMIZER
    return None


def _made(factory: Any, arguments: dict[str, Any]) -> str | None:
    """Call the factory to see what it builds. If that fails, guess from its first parameter."""
    import torch

    signature = Signature(factory)
    with torch.random.fork_rng(devices=[]):
        model = torch.nn.Linear(2, 2, bias=False)
        if re.fullmatch(AN_OPTIMIZER, signature.first):
            given: list[Any] = [torch.optim.Adam(model.parameters())]
            likely: str | None = SCHEDULER
        elif re.fullmatch(A_MODEL, signature.first):
            given, likely = [model], AVERAGER
        elif signature.first in signature.required and signature.first not in arguments:
            given = [list(model.parameters())]
            likely = OPTIMIZER if re.fullmatch(WEIGHTS, signature.first) else None
        else:
            given, likely = [], None
        try:
            return kind_of(type(factory(*given, **arguments)), is_named=True)
        except Exception:
            return likely


def discover(package: str, notes: list[str]) -> list[CheckTarget]:
    """Return the package's targets, each under its shortest public name. Raises BadInput."""
    root = import_module(package)
    for name in _submodules(root):
        try:
            importlib.import_module(name)
        except (Exception, SystemExit) as error:
            notes.append(f"{name} was not searched, since it does not import: {headline(str(error))}")
    inside = [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.")]
    found: dict[type, CheckTarget] = {}
    for module in sorted(inside, key=lambda name: ("._" in name, name.count("."), name)):
        members = dict(getattr(sys.modules[module], "__dict__", {}))
        # Prefer the class's own name to an alias.
        for name, value in sorted(members.items(), key=lambda pair: pair[0] != _class_name(pair[1])):
            if isinstance(value, type) and value not in found and not name.startswith("_"):
                is_exported = module == package and name in members.get("__all__", ())
                kind = _belongs(value, package, is_exported) and kind_of(value, is_named=False)
                if kind:
                    found[value] = CheckTarget(f"{module}:{name}", value, kind, is_found=True)
    usable = [target for cls, target in found.items() if not _is_only_a_base(cls, list(found))]
    if not usable:
        raise BadInput(
            " ".join([f"{package} has no optimizer, scheduler, loss scaler or weight averager.", *notes[:3]])
            + f" To name a class or a factory, pass {package}:NAME."
        )
    return sorted(usable, key=lambda target: (KINDS.index(target.kind), target.name.lower(), target.label))


def _class_name(value: Any) -> str:
    return value.__name__ if isinstance(value, type) else ""


def _belongs(cls: type, package: str, is_exported: bool) -> bool:
    home = f"{cls.__module__}."
    return home.startswith(f"{package}.") or (is_exported and not home.startswith("torch."))


def _is_only_a_base(cls: type, others: list[type]) -> bool:
    is_inherited = any(other is not cls and issubclass(other, cls) for other in others)
    is_generic = re.search("Base|Abstract|Mixin|^(Optimizer|(LR)?Scheduler)$", cls.__name__)
    return inspect.isabstract(cls) or bool(is_inherited and is_generic)


def _submodules(root: Any) -> Iterator[str]:
    for top in getattr(root, "__path__", ()):
        for folder, folders, files in os.walk(top):
            folders[:] = sorted(filter(_is_library, folders))
            for path in (Path(folder, name) for name in sorted(files) if name.endswith(".py")):
                with contextlib.suppress(OSError):
                    is_public = _is_library(path.stem) or path.stem == "__init__"
                    if is_public and _PROMISING.search(path.read_bytes()):
                        parts = path.relative_to(top).with_suffix("").parts
                        yield ".".join((root.__name__, *parts)).removesuffix(".__init__")


def _is_library(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_") and not _NOT_LIBRARY.fullmatch(name)

"""Describes the values of torch, NumPy and JAX, and finds their functions that could serve as a reference."""

from __future__ import annotations

import contextlib
import importlib
import math
import re
import sys
from typing import Any

from ..protocol import Payload
from .callees import PRODUCT, FileOwners, Uncapturable, code

#: From a larger array, this many evenly spaced values are taken.
_VALUES = 512
_GENERATORS = {
    ("torch", "Generator"): ("torch.Generator().manual_seed(0)", "torch"),
    ("numpy", "Generator"): ("np.random.default_rng(0)", "numpy"),
    ("numpy", "RandomState"): ("np.random.RandomState(0)", "numpy"),
    ("random", "Random"): ("random.Random(0)", "random"),
}
#: The modules in which a reference is sought. One is used only if the tests have imported its package.
_REFERENCES = (
    *("torch.nn.functional", "torch", "torch.special", "torch.linalg", "torch.nn", "torch.optim"),
    *("torch.optim.lr_scheduler", "scipy.special", "scipy.spatial.distance", "scipy.stats"),
)
_OWN_VERSION = re.compile(
    r"^(my|custom|stable|safe|naive|fused|manual|simple|batched|compute)_?", re.IGNORECASE
)


def without_jit() -> contextlib.AbstractContextManager[Any]:
    """Under `jax.jit` a function sees no values, and runs only once for each shape."""
    disabling: Any = getattr(sys.modules.get("jax"), "disable_jit", contextlib.nullcontext)
    context: contextlib.AbstractContextManager[Any] = disabling()
    return context


def start_jax() -> None:
    """JAX reads the system's files when it first looks for devices, which is no effect of the project's."""
    if jax := sys.modules.get("jax"):
        with contextlib.suppress(RuntimeError):
            jax.devices()


def describe(value: Any) -> Any:
    """Describe an array, a dtype, a random generator or the like. None for any other value."""
    kind, torch, numpy = type(value), sys.modules.get("torch"), sys.modules.get("numpy")
    if seeded := _GENERATORS.get((kind.__module__.partition(".")[0], kind.__name__)):
        return code(*seeded)
    if torch and kind in (torch.Tensor, torch.nn.Parameter):
        if value.is_meta or value.is_quantized or value.is_complex() or value.is_nested:
            raise Uncapturable("it takes a kind of tensor that cannot be written into a test")
        found = _array("torch", value, value.detach().to_dense().reshape(-1))
        return {**found, "needs_grad": value.requires_grad, "is_parameter": kind is torch.nn.Parameter}
    if torch and kind in (torch.dtype, torch.device, torch.Size):
        texts = {torch.device: 'torch.device("cpu")'}
        return code(texts.get(kind) or repr(value), "torch")
    if numpy is None:
        return None
    if (jax := sys.modules.get("jax")) and isinstance(value, jax.Array):
        if str(value.dtype).startswith("key") or (value.dtype == "uint32" and value.shape == (2,)):
            return code(f"jax.random.{'PRNGKey' if value.dtype == 'uint32' else 'key'}(0)", "jax")
        return _array("jax", value, _untraced(value, numpy).reshape(-1))
    if kind is numpy.ndarray:
        return _array("numpy", value, value.reshape(-1))
    if issubclass(kind, (numpy.integer, numpy.floating, numpy.bool_)):
        return value.item()
    if issubclass(kind, numpy.dtype) and value.kind in "biuf":
        return code(f'np.dtype("{value.name}")', "numpy")
    return None


def _untraced(value: Any, numpy: Any) -> Any:
    """Return what a JAX value holds outside `grad` and `vmap`. A mere shape gets made-up values."""
    if not isinstance(value, sys.modules["jax"].core.Tracer):
        return numpy.asarray(value)
    if hasattr(value, "primal"):
        return _untraced(value.primal, numpy)
    if hasattr(value, "batch_dim"):
        rows = _untraced(value.val, numpy)
        return rows if value.batch_dim is None else rows.take(0, axis=value.batch_dim)
    return (1 + numpy.cos(numpy.arange(value.size))).reshape(value.shape).astype(value.dtype)


def _array(library: str, value: Any, flat: Any) -> Payload:
    dtype, shape = str(value.dtype).removeprefix("torch."), list(map(int, value.shape))
    if not re.fullmatch(r"bool|u?int\d+|b?float\d+", dtype):
        raise Uncapturable("it takes a kind of array that cannot be written into a test")
    values = flat[:: math.ceil(len(flat) / _VALUES) or 1].tolist()
    return {"is": "array", "library": library, "dtype": dtype, "shape": shape, "values": values}


def references(thing: Any, owners: FileOwners) -> list[Payload]:
    """Find what has the name of a function or class in torch and SciPy, or is a class's functional form."""
    name = _plain_name(_OWN_VERSION.sub("", thing.__name__))
    names, found = (name, f"{name}loss", name.removesuffix("loss"), name.removesuffix("distance")), []
    for module in (each for each in _REFERENCES if each.partition(".")[0] in sys.modules):
        with contextlib.suppress(ImportError):
            top = module if module.startswith("scipy") else "torch"
            members = vars(importlib.import_module(module)).items()
            alike = (each for each, member in members if each[0] != "_" and callable(member))
            found += [code(f"{module}.{each}", top) for each in alike if _plain_name(each) in names]
    for each, member in vars(sys.modules[thing.__module__]).items() if isinstance(thing, type) else ():
        is_function = type(member) is type(references) and owners.home(member) == PRODUCT
        if is_function and _plain_name(each) == name:
            found.append(owners.named(member))
    return found


def _plain_name(name: str) -> str:
    return name.lower().replace("_", "")

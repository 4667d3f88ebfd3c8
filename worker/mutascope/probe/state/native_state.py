"""Reads state that lives in C, such as a tensor's values, which the garbage collector cannot see."""

from __future__ import annotations

import builtins
import ctypes
import functools
import logging
import signal
import sys
import threading
import zlib
from operator import attrgetter, length_hint, methodcaller
from typing import Any, Callable

from ..compat import torch_internals
from ..processes import has_workers
from ..system import module_attributes, os

MAX_CHECKSUM_BYTES = 2**18


def read(reader: Callable[[], Any]) -> Any:
    try:
        return reader()
    except Exception as error:
        return type(error)


def _values(tensor: Any) -> Any:
    storage = tensor.untyped_storage()
    address = storage.data_ptr()
    size = min(storage.nbytes(), MAX_CHECKSUM_BYTES) if tensor.device.type == "cpu" and address else 0
    return address, tuple(tensor.shape), size and zlib.crc32(ctypes.string_at(address, size))


def _tensor(tensor: Any) -> Any:
    if type(tensor).__name__ not in ("Tensor", "Parameter"):
        return torch_internals.write_count(tensor)
    grad = tensor.grad if tensor.is_leaf else None
    # Checksum the values too, since edits through `.data` are not counted.
    values = [read(functools.partial(_values, part)) for part in (tensor, grad) if part is not None]
    return tensor.is_inference() or torch_internals.write_count(tensor), tensor.requires_grad, values


def _array(values: Any) -> Any:
    sample = values.flat[:: 1 + values.nbytes // MAX_CHECKSUM_BYTES]
    return values.shape, values.dtype.str, values.flags.writeable, zlib.crc32(sample.tobytes())


def is_only_sampled(thing: Any) -> bool:
    """Whether a change could go unnoticed, as in a large or CUDA tensor that is not fully checksummed."""
    kind: type = type(thing)
    if _reader(kind) is not _tensor and _reader(kind) is not _array:
        return False
    plain = kind.__name__ in ("Tensor", "Parameter", "ndarray")
    return (
        not plain
        or read(lambda: thing.nbytes < MAX_CHECKSUM_BYTES and not getattr(thing, "is_cuda", 0)) is not True
    )


def _legacy_generator(generator: Any) -> Any:
    _, keys, *position = generator.get_state()
    return _array(keys), position


def _suspended(generator: Any) -> Any:
    frame = generator.gi_frame
    return frame and (frame.f_lasti, [id(value) for value in frame.f_locals.values()])


def _stream(stream: Any) -> Any:
    return stream.tell(), stream.getvalue()


def _unreadable(_: Any) -> Any:
    return object()  # never equal, so it always counts as changed


_READERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("torch", "Tensor"): _tensor,
    ("torch", "Generator"): lambda generator: generator.get_state().tolist(),
    ("numpy", "ndarray"): _array,
    ("numpy.random", "Generator"): lambda generator: repr(generator.bit_generator.state),
    ("numpy.random", "RandomState"): _legacy_generator,
    ("random", "Random"): methodcaller("getstate"),
    ("sqlite3", "Connection"): attrgetter("total_changes"),
    ("_queue", "SimpleQueue"): methodcaller("qsize"),
    ("_thread", "LockType"): methodcaller("locked"),
    ("builtins", "bytearray"): zlib.crc32,
    ("array", "array"): zlib.crc32,
    ("itertools", "count"): repr,
    ("itertools", "cycle"): _unreadable,
    ("contextvars", "ContextVar"): lambda variable: id(variable.get(None)),
    ("types", "GeneratorType"): _suspended,
    ("io", "StringIO"): _stream,
    ("io", "BytesIO"): _stream,
    ("io", "BufferedReader"): methodcaller("tell"),
}


@functools.cache
def _reader(kind: type) -> Callable[[Any], Any] | None:
    for (module, name), reader in _READERS.items():
        base = module_attributes(sys.modules.get(module)).get(name)
        if isinstance(base, type) and base in kind.__mro__:
            return reader
    return length_hint if kind.__module__ == "builtins" and hasattr(kind, "__length_hint__") else None


def reader_for(thing: Any) -> functools.partial[Any] | None:
    kind: type = type(thing)
    reader = _reader(kind)
    return functools.partial(reader, thing) if reader else None


_SWITCHES = {
    "torch": (
        "get_default_dtype", "get_default_device", "is_grad_enabled", "is_inference_mode_enabled",
        "is_anomaly_enabled", "is_autocast_enabled", "are_deterministic_algorithms_enabled",
        "get_num_threads", "get_float32_matmul_precision",
    ),
    "torch.distributed": ("is_initialized",),
    "numpy": ("geterr", "get_printoptions"),
    "sys": ("getrecursionlimit",),
}  # fmt: skip


_ATTRIBUTES = {
    "torch.backends.cudnn": ("enabled", "benchmark", "deterministic"),
    **torch_internals.GLOBAL_HOOKS,
}
_JAX_SETTINGS = ("jax_enable_x64", "jax_disable_jit", "jax_debug_nans", "jax_default_matmul_precision")
WATCHED_LIBRARIES = ("jax", "numpy", "torch")
_SIGNALS = [
    int(getattr(signal, f"SIG{name}")) for name in ("INT", "TERM", "HUP", "ALRM", "USR1", "USR2", "CHLD")
]


def _shallow(value: Any) -> Any:
    return len(value) if isinstance(value, dict) else value


def _count_handlers(logger: Any) -> int:
    """pytest adds handlers of its own during each phase of a test."""
    return len(logger.handlers) and sum(
        type(each).__module__ != "_pytest.logging" for each in logger.handlers
    )


def _tuned_loggers() -> list[Any]:
    loggers: list[Any] = [logging.root, *logging.root.manager.loggerDict.values()]
    return [
        (each.name, each.level, each.propagate, each.disabled, _count_handlers(each), len(each.filters))
        for each in loggers
        if type(each) is not logging.PlaceHolder
        and (each.level or _count_handlers(each) or each.filters or each.disabled or not each.propagate)
    ]


def library_settings() -> dict[str, Any]:
    """Reads settings such as torch's default dtype, each under the name of the function that gives it."""
    state: dict[str, Any] = {}
    for name, getters in _SWITCHES.items():
        if attributes := module_attributes(sys.modules.get(name)):
            state |= {f"{name}.{getter}": read(attributes.get(getter, int)) for getter in getters}
    return state


def process_state() -> dict[str, Any]:
    """Read the global settings that a test may leave changed, such as torch's default dtype or `sys.path`."""
    state = library_settings()
    state["folder"] = read(os.getcwd)
    state["environment"] = {
        name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"
    }
    state["path"] = list(sys.path)
    state["argv"] = list(sys.argv)
    state["logging"] = logging.root.level, logging.root.manager.disable, _tuned_loggers()
    state["signals"] = list(map(signal.getsignal, _SIGNALS))
    state["builtins"] = len(vars(builtins)), id(builtins.open), id(builtins.print), id(builtins.__import__)
    for name, watched in _ATTRIBUTES.items():
        module = sys.modules.get(name)
        if module_attributes(module):
            state[name] = [_shallow(getattr(module, each, None)) for each in watched]
    if config := module_attributes(sys.modules.get("jax")).get("config"):
        state["jax"] = [getattr(config, name, None) for name in _JAX_SETTINGS]
    state["threads"] = threading.active_count()
    state["workers"] = has_workers() and object()  # their state is invisible, so it always counts as changed
    return state


def changed_settings(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """Compares two results of `process_state`. A library that was imported meanwhile is no change."""
    return {name: value for name, value in now.items() if before.get(name, value) != value}

"""Private details of torch. The probe never imports torch, and finds it only if the project has."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Iterator
from types import FunctionType, SimpleNamespace
from typing import Any, Callable

from ..system import module_attributes, os

#: With this variable, `torch.cuda.is_available()` asks NVML and does not start CUDA, which rules out a fork.
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
#: The dicts, by module, with the hooks that apply to all modules or all optimizers.
GLOBAL_HOOKS = {
    "torch.nn.modules.module": (
        "_global_forward_hooks",
        "_global_forward_pre_hooks",
        "_global_backward_hooks",
    ),
    "torch.optim.optimizer": ("_global_optimizer_pre_hooks", "_global_optimizer_post_hooks"),
}
#: The dicts in which an `nn.Module` keeps the attributes that are not in its own `__dict__`.
MODULE_MEMBERS = ("_parameters", "_buffers", "_modules")
#: The methods through which calling an `nn.Module` reaches its `forward`.
MODULE_CALLS = ("_wrapped_call_impl", "_call_impl")


def uses_cuda() -> bool:
    return module_attributes(sys.modules.get("torch.cuda")).get("_initialized") is True


def is_cuda_check_faithful() -> bool:
    """Whether `torch.cuda.is_available()` gives the same answer with the fork-safe NVML check as without."""
    ask = module_attributes(sys.modules.get("torch.cuda")).get("is_available")
    if ask is None or NVML_CHECK in os.environ:
        return True
    with contextlib.suppress(Exception):
        truth = ask()
        os.environ[NVML_CHECK] = "1"
        try:
            return bool(ask() == truth)
        finally:
            del os.environ[NVML_CHECK]
    return False


def write_count(tensor: Any) -> int:
    """How often the tensor was changed in place."""
    return int(tensor._version)


def is_tracing(torch: Any) -> bool:
    """Whether TorchScript's tracer or a dispatch mode is recording the operations on tensors."""
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state())


def without_overrides(torch: Any) -> Any:
    """A context in which no `__torch_function__` is called."""
    return torch._C.DisableTorchFunction()


def without_transforms() -> Any:
    """A context in which `torch.func` transforms, such as `vmap`, do not apply to operations."""
    return sys.modules["torch._C"]._DisableFuncTorch()


def unwrapped(tensor: Any) -> Any:
    """The plain tensor within one that `torch.func` has wrapped. Under `vmap` it has the whole batch."""
    functorch = sys.modules["torch._C"]._functorch
    while functorch.is_functorch_wrapped_tensor(tensor):
        tensor = functorch.get_unwrapped(tensor)
    return tensor


def has_own_dispatch(tensor: Any) -> bool:
    """Whether its class runs Python code for each operation, as those of fake tensors do."""
    return bool(tensor._python_dispatch)


def is_hooked_step(new: Any, old: Any) -> bool:
    """Whether torch has wrapped an optimizer's `step` for its profiler, which no later test can notice."""
    if type(new) is not FunctionType or new.__globals__.get("__name__") != "torch.optim.optimizer":
        return False
    return vars(new).get("hooked") is True and (old is None or vars(new).get("__wrapped__") is old)


@contextlib.contextmanager
def watching_gradcheck(record: Callable[..., None]) -> Iterator[None]:
    """Call `record(function, args, kwargs, result)` whenever `gradcheck` has compared two Jacobians."""
    module: Any = sys.modules["torch.autograd.gradcheck"]
    original = vars(module).get("_allclose_with_type_promotion")
    if original is None:
        yield
        return

    def watched(*given: Any, **named: Any) -> Any:
        answer = original(*given, **named)
        record(original, given, named, answer)
        return answer

    module._allclose_with_type_promotion = watched
    try:
        yield
    finally:
        module._allclose_with_type_promotion = original


def before_manual_seed(torch: Any, action: Callable[[], None]) -> None:
    """Notice `torch.manual_seed` under any alias, by wrapping a helper that it calls before seeding."""
    if original := getattr(torch.random, "_seed_custom_device", None):

        def noticed(*arguments: Any) -> Any:
            action()
            return original(*arguments)

        torch.random._seed_custom_device = noticed


def patchable_generator(torch: Any) -> Any:
    """Give `torch.manual_seed`, under any alias, a stand-in for the default generator, and return that."""
    names = ("manual_seed", "get_state", "set_state", "seed", "initial_seed")
    stand_in = SimpleNamespace(**{name: getattr(torch.default_generator, name) for name in names})
    torch.random.default_generator = stand_in
    return stand_in


def wrap_file_writer(wrap: Callable[[Any], Any]) -> None:
    """Wrap the class with which `torch.save` opens its file, which raises no audit event."""
    native = sys.modules.get("torch._C")
    original = getattr(native, "PyTorchFileWriter", None)
    if isinstance(original, type):
        vars(native)["PyTorchFileWriter"] = wrap(original)


def make_seeding_cheap() -> None:
    """Stop `torch.manual_seed` from formatting a stack trace for each unused device, which is slow."""
    quiet = SimpleNamespace(**{**vars(traceback), "format_stack": lambda *_, **__: []})
    for name in ("torch.cuda", "torch.xpu", "torch.mtia"):
        if module_attributes(sys.modules.get(name)).get("traceback") is traceback:
            vars(sys.modules[name])["traceback"] = quiet

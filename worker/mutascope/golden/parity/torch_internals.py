"""The private APIs of torch that parity checks use. test_torch_internals.py checks that they still hold."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["TorchDispatchMode", "returns_of"]


def returns_of(operation: Any) -> Any:
    """Describe an operation's results. `alias_info` is set on each that is a view or was written in place."""
    return operation._schema.returns

"""All our uses of libcst's private API. `tests/syntax/test_libcst_compat.py` checks that they still work."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider, position_provider

#: With any other release, positions come from the slower public API.
_KNOWN_RELEASES = ("1.8.", "1.9.", "1.10.")


@contextlib.contextmanager
def _without_validation() -> Iterator[None]:
    """Turns off libcst's node checks, which refuse valid code such as `a or(b if c else d)`."""
    base: Any = cst.CSTNode
    validate, base.__post_init__ = base.__post_init__, lambda _: None
    try:
        yield
    finally:
        base.__post_init__ = validate


@_without_validation()
def parse_module(text: str) -> cst.Module:
    return cst.parse_module(text)


@_without_validation()
def positions_and_code(module: cst.Module) -> tuple[Mapping[cst.CSTNode, CodeRange], str]:
    """Returns each node's position and the module's code. The private API needs one pass instead of three."""
    if not cst.LIBCST_VERSION.startswith(_KNOWN_RELEASES):
        return MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider), module.code
    provider: Any = PositionProvider()
    state = position_provider.PositionProvidingCodegenState(
        module.default_indent, module.default_newline, provider
    )
    module._codegen(state)
    return provider._computed, "".join(state.tokens)

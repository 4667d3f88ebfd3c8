"""The variables and arguments with which tests start."""

import os
from collections.abc import Sequence
from pathlib import Path

from mutascope.engine.host.janitor import MARKER
from mutascope.engine.project.inventory import Inventory
from mutascope.settings import TOKEN_VARIABLE

THREADS = (
    "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)  # fmt: skip
_DEFAULTS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
_FIXED = {
    # This cache is keyed by the forward graph, so it would hide a mutant in a custom backward.
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
}
_DROPPED = (
    "NUMBA_CACHE_DIR",  # Numba then keeps its cache beside the code, where the workspace removes it
    "PYTHONDONTWRITEBYTECODE",
    "PYTEST_CURRENT_TEST",
    "PYTHONPATH",
    "PYTHONINSPECT",
    TOKEN_VARIABLE,
)


def server_environment(scratch: Path, inventory: Inventory) -> dict[str, str]:
    """The variables for the zygote and the launchers, which import nothing of the project."""
    threads = dict.fromkeys(THREADS, "1") if os.environ.keys().isdisjoint(THREADS) else {}
    variables = {**threads, **_DEFAULTS, **os.environ, **_FIXED, **_folders(scratch / "shared")}
    for name in _DROPPED:
        variables.pop(name, None)
    if outside := [entry for entry in _search_path() if relative(entry, inventory) is None]:
        variables["PYTHONPATH"] = os.pathsep.join(outside)
    return variables | {MARKER: str(scratch)}


def plain_environment() -> dict[str, str | None]:
    """Gives plain pytest the user's own number of threads. None removes a variable."""
    return {name: os.environ.get(name) for name in (*THREADS, "TORCHINDUCTOR_COMPILE_THREADS")}


def slot_environment(folder: Path, root: Path, inventory: Inventory) -> dict[str, str]:
    """The variables that an attempt adds to `server_environment`, so that paths lead to its workspace."""

    def moved(value: str) -> str:
        parts = [(part, relative(part, inventory)) for part in value.split(os.pathsep)]
        return os.pathsep.join(part if inner is None else str(root / inner) for part, inner in parts)

    inherited = {name: value for name, value in os.environ.items() if name not in _DROPPED}
    variables = {name: moved(value) for name, value in inherited.items() if moved(value) != value}
    search = [str(folder / "boot"), *map(moved, _search_path()), str(root)]
    return variables | _folders(folder) | {"PWD": str(root), "PYTHONPATH": os.pathsep.join(search)}


def _folders(folder: Path) -> dict[str, str]:
    """`tmp` is emptied after every attempt. `kept` holds compiler caches that cannot hide a mutant."""
    return {
        "TMPDIR": str(folder / "tmp"),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "tmp" / "cache" / "hypothesis"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "kept" / "inductor"),
        "TRITON_CACHE_DIR": str(folder / "kept" / "triton"),
    }


def _search_path() -> list[str]:
    return [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def relative(path: str, inventory: Inventory) -> Path | None:
    """An absolute path made relative to the project. None if it is outside, or in a virtual environment."""
    if not os.path.isabs(path) or len(path) > 4096:
        return None
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(inventory.project):
        return None
    if any(Path(form).is_relative_to(kept) for form in (path, real) for kept in inventory.environments):
        return None
    return real.relative_to(inventory.project)


def pytest_arguments(arguments: Sequence[str], inventory: Inventory) -> list[str]:
    """pytest starts in the workspace, so paths into the project are made relative to it."""

    def moved(argument: str) -> str:
        flag, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
        path, colons, name = value.partition("::")
        if not path or (not os.path.isabs(path) and os.path.lexists(inventory.project / path)):
            return argument
        inner = relative(os.path.abspath(path), inventory) if os.path.exists(path) else None
        return argument if inner is None else f"{flag}{equals}{inner}{colons}{name}"

    # The argument after -k or -m is an expression, even if a file has that name.
    pairs = zip(("", *arguments), arguments, strict=False)
    return [argument if before in ("-k", "-m") else moved(argument) for before, argument in pairs]

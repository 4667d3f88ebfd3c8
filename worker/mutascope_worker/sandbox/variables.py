"""Chooses which of the worker's environment variables tested code gets."""

import os
import re
from collections.abc import Collection

from mutascope.errors import BadInput
from mutascope.masking import LOGIN

_PASSED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|TZ|CC|CXX|CPATH|(LD_)?LIBRARY_PATH|CONDA_PREFIX"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|(?i:(http|https|all|no)_proxy)|XDG_CACHE_HOME"
    r"|(LC|CUDA|CUBLAS|CUDNN|NVIDIA|NCCL|OMP|MKL|OPENBLAS|TRITON|HF|PIP|UV|PYENV)_\w+|(PYTHON|PYTORCH|TORCH)\w+"
)
#: These name caches through which projects could affect each other. Each project gets its own home instead.
_SHARED_FOLDER = re.compile(
    r"\w*CACHE(_DIR|_PATH|PREFIX)?|((HF|TORCH|TRITON|XDG_CACHE)_)?HOME|TORCH_EXTENSIONS_DIR"
)
SECRET_NAME = re.compile(r"TOKEN|PASS|SECRET|KEY|CREDENTIAL|AUTH", re.IGNORECASE)
_NEVER = re.compile(r"MUTASCOPE_|PG[A-Z]")


def passed_variables(more: Collection[str], shares_home: bool) -> dict[str, str]:
    """Return the variables for tasks. This is an allowlist, since no list of secrets would be complete."""
    for name in more:
        if _NEVER.match(name):
            raise BadInput(f"--pass-env {name}: tested code never gets the worker's own settings.")
        if name not in os.environ:
            raise BadInput(f"--pass-env {name}: there is no such variable.")
    found = {
        name: value
        for name, value in os.environ.items()
        if name in more or _passes_unasked(name, value, shares_home)
    }
    if search := found.get("PYTHONPATH"):  # Tasks start in another folder.
        entries = [os.path.abspath(part) for part in search.split(os.pathsep) if part]
        found["PYTHONPATH"] = os.pathsep.join(entries)
    return found


def _passes_unasked(name: str, value: str, shares_home: bool) -> bool:
    if not _PASSED.fullmatch(name) or SECRET_NAME.search(name) or LOGIN.search(value):
        return False
    return shares_home or not (_SHARED_FOLDER.fullmatch(name) and os.sep in value)

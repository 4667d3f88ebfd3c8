"""Hashes what verdicts depend on outside the project: packages, machine, settings and the engine."""

import contextlib
import functools
import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mutascope.engine.cache.fingerprints import Fingerprints, gpu_devices
from mutascope.engine.execution.environment import THREADS, relative
from mutascope.engine.model.suite import Suite
from mutascope.engine.project.interpreter import Interpreter
from mutascope.engine.project.inventory import CONFIGURATION, MAX_ENTRIES, Inventory
from mutascope.probe.protocol import ALL_VARIABLES
from mutascope.settings import Settings

#: Environment variables read by native code, or by a numeric library at import, where the probe cannot see.
_NATIVE = re.compile(
    r"(CUDA|CUBLAS|CUDNN|HIP|ROCR|NCCL|ATEN|ONEDNN|MKL|OMP|LD|LC|XLA|NPY|NUMPY|SCIPY|SKLEARN|SYMPY|PANDAS)_"
    r"|PYTHON|PYTORCH|TORCH|TRITON|MPL|TZ$|LANG$"
)
_PATH = re.compile(rb"""["']((?:/|~/)[^"'\n\0]{1,300})["']""")
_VARIABLE = re.compile(rb"""["']([A-Z][A-Z0-9_]+|[a-z][a-z0-9_]+_)["']""")
_NOISE = {"__pycache__", ".git", ".mutascope", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_LOCAL = Fingerprints()
_PYTEST = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")
#: Variables that are ignored, because they differ between shells or are replaced in every run.
_IGNORED = {
    "PWD",
    "OLDPWD",
    "TMPDIR",
    "COLUMNS",
    "LINES",
    "TERM",
    "PYTEST_CURRENT_TEST",
    "PYTHONDONTWRITEBYTECODE",
}


@dataclass(frozen=True)
class OutsideUses:
    """Outside files and variables that the baseline used."""

    #: A path that ends in `/` stands for all files below that folder.
    files: list[str]
    #: A name that ends in `_` is a prefix: `HF_` stands for all variables that begin with it.
    variables: list[str]
    #: Paths that the tests only checked for existence.
    sought: list[str]

    def __or__(self, other: "OutsideUses") -> "OutsideUses":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return OutsideUses(*(sorted({*ours, *theirs}) for ours, theirs in pairs))


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def uses_of(suites: Sequence[Suite], inventory: Inventory) -> OutsideUses:
    files: set[str] = set()
    variables: set[str] = set()
    traces = [seen for suite in suites for seen in suite.traces()]
    for suite in suites:
        files.update(suite.summary.get("foreign", {}).values())
        variables.update(suite.summary.get("variables", ()))
    files.update(path for seen in traces for path in seen.reads if os.path.isabs(path))
    files.update(f"{path}/" if path.is_dir() else str(path) for path in inventory.beside)
    if any(seen.blind for seen in traces) or suites[0].plain_reason:
        variables.add(ALL_VARIABLES)
    code = [file.data for path, file in inventory.files.items() if path.endswith(".py")]
    if ALL_VARIABLES in variables:  # any variable may have been read, so take all that the code names
        variables.update(name.upper() for data in code for name in _strings(_VARIABLE, data))
    # Native code opens outside files unseen, but their paths come from the code or from a variable.
    paths = {path for data in code for path in _strings(_PATH, data)}
    paths.update(os.environ.get(name, "") for name in variables)
    paths = {path for path in map(os.path.expanduser, paths) if _is_outside_file(path)}
    files |= paths.difference(*(suite.summary.get("written", ()) for suite in suites))
    sought = {str(inventory.project / path) for suite in suites for path in suite.summary.get("sought", ())}
    return OutsideUses(sorted(files), sorted(variables - _IGNORED), sorted(sought))


@functools.lru_cache(maxsize=2**14)  # the test map asks about the same code for each test file
def _strings(pattern: re.Pattern[bytes], code: bytes) -> list[str]:
    return list(map(os.fsdecode, pattern.findall(code)))


def _is_outside_file(path: str) -> bool:
    return os.path.isabs(path) and not path.startswith(("/proc/", "/sys/")) and os.path.isfile(path)


def environment_digest(
    settings: Settings,
    interpreter: Interpreter,
    inventory: Inventory,
    uses: OutsideUses,
    prints: Fingerprints,
) -> str:
    above = [folder for folder in inventory.project.parents if folder.is_relative_to(inventory.top)]
    configurations = [str(up / name) for up in above for name in CONFIGURATION]
    files = [interpreter.executable, *uses.files, *configurations]
    return digest(
        _engine(),
        prints.machine(),
        (prints.name(interpreter.executable), interpreter.version),
        [_packages(folder, prints) for folder in interpreter.path if relative(folder, inventory) is None],
        outside_digest(OutsideUses(files, [*uses.variables, *THREADS], uses.sought), prints),
        (settings.pytest_args, settings.mode, settings.all_tests, settings.matrix, settings.no_diagnosis),
        (settings.timeout, settings.max_memory, settings.copy),
        None if settings.is_as_in_tree else (settings.golden, settings.optim),
    )


def map_environment_digest(
    settings: Settings, interpreter: Interpreter, inventory: Inventory, prints: Fingerprints
) -> str:
    """Like `environment_digest`, but only of what can change the code that a test runs."""
    folders = [each for each in interpreter.path if os.path.isdir(each) and relative(each, inventory) is None]
    packages = sorted(name for folder in folders for name in _listing(folder) if name.endswith("-info"))
    above = [folder for folder in inventory.project.parents if folder.is_relative_to(inventory.top)]
    configurations = [signature(str(up / name), prints) for up in above for name in CONFIGURATION]
    tests = settings.pytest_args, settings.seed, settings.golden, settings.optim
    return digest(_engine(), gpu_devices(), interpreter.version, packages, configurations, tests)


def outside_digest(uses: OutsideUses, prints: Fingerprints) -> str:
    variables = prints.variables()
    prefixes = tuple(name for name in uses.variables if name.endswith("_"))
    matching = (name for name in variables if _NATIVE.match(name) or name.startswith(prefixes))
    names = {*uses.variables, *_PYTEST, *matching} - _IGNORED
    return digest(
        [
            (prints.name(path), (deep_signature if path.endswith("/") else signature)(path, prints))
            for path in sorted(uses.files, key=prints.name)
        ],
        sorted(map(prints.name, filter(os.path.exists, uses.sought))),
        [(name, variables[name]) for name in sorted(names) if name in variables],
    )


def signature(path: str, prints: Fingerprints = _LOCAL) -> object:
    try:
        return _listing(path) if os.path.isdir(path) else prints.file(path)
    except (OSError, ValueError):
        return None


def deep_signature(path: str, prints: Fingerprints) -> object:
    """The signature of a file, or of all files in a folder. A huge folder always counts as changed."""
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - _NOISE)
        place = prints.name(folder)
        found += [(place, name, signature(f"{folder}/{name}", prints)) for name in sorted(names)]
        if len(found) >= MAX_ENTRIES:
            return secrets.token_hex()
    return digest(found) if os.path.isdir(path) else signature(path, prints)


def _listing(folder: str) -> list[str]:
    return sorted(set(os.listdir(folder)) - {"__pycache__"})


def _packages(folder: str, prints: Fingerprints) -> object:
    """Describe the packages in a folder. A reinstall of the same version still rewrites `RECORD`."""
    if not os.path.isdir(folder):
        return signature(folder, prints)
    with contextlib.suppress(OSError):
        names = _listing(folder)
        installed = [name for name in names if name.endswith("-info")]
        return names, [signature(f"{folder}/{name}/RECORD", prints) for name in installed]
    return None


@functools.cache
def _engine() -> str:
    package = Path(__file__).parents[2]
    return digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(package.rglob("*.py"))])

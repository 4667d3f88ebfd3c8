"""Copies the probe to the scratch folder, so that the project's interpreter sees none of our dependencies."""

import contextlib
import pickle
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from mutascope.golden.data import files, text_formats
from mutascope.golden.data.cases import read_cases
from mutascope.golden.suites.settings import GoldenSuite
from mutascope.probe.following.hooks import marks_folder
from mutascope.probe.protocol import SUBPROCESS_LOG

#: The copy has another package name, since the project may have Mutascope installed, or be Mutascope.
PACKAGE = "mutascope_shipped"
_HERE = Path(__file__).parents[2]

_SITECUSTOMIZE = """\
import os
import sys

if sys.version_info >= (3, 9):
    sys.path.insert(0, {library!a})
    from {package}.probe.isolation import customize_site

    del sys.path[0]
    customize_site({slot!a})
    if os.path.isdir({marks!a}):
        from {package}.probe.following.hooks import Hooks

        Hooks({slot[folder]!a}).install()
    if {log_variable!a} in os.environ:
        from {package}.probe.tracing.subprocesses import SubprocessTracer

        SubprocessTracer({slot[root]!a}).start()
"""


def ship(scratch: Path) -> None:
    """Copy the probe with its bytecode, which an interpreter of our own version can use without compiling."""
    package = scratch / "lib" / PACKAGE
    for name in ("probe", "golden", "optim"):
        shutil.copytree(_HERE / name, package / name, copy_function=_copy)
    for name in ("errors.py", "float_types.py", "text.py", "settings_file.py"):
        shutil.copy(_HERE / name, package)
    (package / "__init__.py").touch()


def _copy(source: str, target: str) -> None:
    with contextlib.suppress(FileNotFoundError):  # bytecode that another process is just writing
        shutil.copy2(source, target)


def ship_data(scratch: Path, project: Path, suites: Iterable[GoldenSuite]) -> None:
    """Read the golden suites' text files to report errors early, and convert YAML for the probe."""
    plain = scratch / "lib" / PACKAGE / text_formats.PLAIN_FOLDER.relative_to(_HERE)
    for suite in suites:
        path = project / suite.data
        if files.is_text(path):
            read_cases(path, suite.set)
            if files.READERS.get(path.suffix.lower()) is text_formats.read_yaml:
                plain.mkdir(exist_ok=True)
                parsed = plain / text_formats.plain_name(files.text_of(path))
                parsed.write_bytes(pickle.dumps(files.read_file(path), 4))


def boot(scratch: Path, module: str) -> str:
    """Code for `python -c` that calls a module's `main`."""
    return (
        f"import sys; sys.path[:] = [{str(scratch / 'lib')!r}, *filter(None, sys.path)]\n"
        f"from {PACKAGE}.{module} import main; del sys.path[0]; main()"
    )


def write_sitecustomize(scratch: Path, paths: Mapping[str, object]) -> None:
    """Write the `sitecustomize` that installs `probe.isolation` in every Python that the tests start."""
    text = _SITECUSTOMIZE.format(
        library=str(scratch / "lib"),
        package=PACKAGE,
        slot=dict(paths),
        log_variable=SUBPROCESS_LOG,
        marks=marks_folder(str(paths["folder"])),
    )
    Path(str(paths["boot"]), "sitecustomize.py").write_text(text)

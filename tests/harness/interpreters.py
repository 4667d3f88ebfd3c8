"""Virtual environments that hold pytest, what a test asks for, and nothing of Mutascope."""

import contextlib
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from harness import lacking

EXTRAS = Path(sys.prefix, "extras")


def make_interpreter(folder, needs=(), base=sys.executable):
    """`needs` names packages of this environment, or lists in `tests/extras`."""
    subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    site = site_packages(folder / "bin" / "python")
    if not any(name.startswith("pytest-") for name in needs):
        needs = ["pytest", *needs]
    for name in needs:
        if name not in ("plugins", "fairscale") and not name.startswith("pytest-"):
            _link(name, site)
        elif (EXTRAS / name).is_dir():
            (site / f"{name}.pth").write_text(str(EXTRAS / name))
        else:
            lacking(f"{EXTRAS / name}, which `make test` installs")
    return folder / "bin" / "python"


def site_packages(python):
    return next(python.parents[1].glob("lib/*/site-packages"))


def _link(name, site):
    distribution = metadata.distribution(name)
    for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        with contextlib.suppress(FileExistsError):
            (site / top).symlink_to(distribution.locate_file(top))
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            _link(requirement.name, site)


def find_python(version):
    managed = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    for found in filter(None, (*managed, shutil.which(f"python{version}"))):
        if subprocess.run([found, "-c", "import venv"], capture_output=True, check=False).returncode == 0:
            return found
    pytest.skip(f"needs Python {version}")

"""Virtual environments that hold pytest, what a test asks for, and nothing of Mutascope."""

import contextlib
import functools
import os
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from harness import ROOT, lacking

EXTRAS = Path(sys.prefix, "extras")
#: Where `.ci/run` installs the newest patch release of each version.
PYTHONS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mutascope-pythons")


def make_interpreter(folder, needs=(), base=sys.executable):
    """`needs` names packages of this environment, or lists in `tests/extras`."""
    subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    site = site_packages(folder / "bin" / "python")
    if not any(name.startswith("pytest-") for name in needs):
        needs = ["pytest", *needs]
    for name in needs:
        if not (ROOT / "tests/extras" / f"{name}.txt").exists():
            _link(name, site)
        elif (EXTRAS / name).is_dir():
            (site / f"{name}.pth").write_text(str(EXTRAS / name))
        else:
            lacking(f"{EXTRAS / name}, which `make test` installs")
    return folder / "bin" / "python"


def site_packages(python):
    return next(python.parents[1].glob("lib/*/site-packages"))


def public_python(folder):
    """Returns an interpreter with our packages that `nobody` can run (None unless root), and its base."""
    bases = sys._base_executable, "/usr/bin/python{}.{}".format(*sys.version_info)
    for number, base in enumerate(bases if os.geteuid() == 0 else ()):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            python = make_interpreter(folder / f"tool-{number}", base=base)
            (site_packages(python) / "ours.pth").write_text(
                f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            )
            subprocess.run(
                [python, "-c", "import mutascope_worker, libcst"], user="nobody", cwd="/", check=True
            )
            return python, base
    return None, sys.executable


def _link(name, site):
    distribution = metadata.distribution(name)
    for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        with contextlib.suppress(FileExistsError):
            (site / top).symlink_to(distribution.locate_file(top))
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            _link(requirement.name, site)


@functools.cache
def find_python(version):
    """Returns the newest installed patch release, since a bug may show only in a later one."""
    places = [
        PYTHONS / version / "bin" / "python",
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
        *(Path(folder, f"python{version}") for folder in os.get_exec_path()),
    ]
    found = [(patch, place) for place in places if (patch := _patch_number(place)) is not None]
    if not found:
        lacking(f"Python {version}, which `.ci/run` installs")
    return max(found, key=lambda pair: pair[0])[1]


def _patch_number(python):
    """Returns None if the interpreter does not run, as with an inactive pyenv shim."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        question = "import sys, venv; print(sys.version_info.micro)"
        return int(subprocess.check_output([python, "-c", question], stderr=subprocess.DEVNULL))
    return None

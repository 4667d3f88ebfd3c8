"""Tests project layouts, and the ways in which tests import the code."""

import shutil
import subprocess
import sysconfig

import pytest

from harness import lacking
from harness.interpreters import make_interpreter, site_packages
from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside
from harness.systems import prefix_for

IN_SRC = {name.replace("pkg/", "src/pkg/"): text for name, text in ADD.items()}
IN_LIB = {name.replace("pkg/", "lib/pkg/"): text for name, text in ADD.items()}
THROUGH_SUBPROCESS = """
    import subprocess, sys

    def test_add():
        code = "from pkg import core; assert core.add(2, 3) == 5"
        subprocess.run([sys.executable, *{flags}, "-c", code], check=True, cwd="/", env={env})
    """
# What setuptools installs when a package is not at the top of a folder of its own.
FINDER = """
import importlib.util, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "pkg":
            return importlib.util.spec_from_file_location(name, {init!r})

sys.meta_path.append(Finder)
"""


@pytest.fixture
def site(project, tmp_path):
    """Returns a new venv's site-packages. Overlays are off, or the user's tree would be the workspace."""
    project.prefix = prefix_for("bare")
    project.python = make_interpreter(tmp_path / "venv")
    return site_packages(project.python)


def install_editable(project, site, style):
    if style == "path":
        (site / "pkg.pth").write_text(str(project.root / "lib"))
    else:
        (site / "__editable___pkg_finder.py").write_text(
            FINDER.format(init=str(project.root / "lib/pkg/__init__.py"))
        )
        (site / "__editable__.pkg.pth").write_text("import __editable___pkg_finder")


@pytest.mark.parametrize(("files", "path"), [(ADD, "pkg/core.py"), (IN_SRC, "src/pkg/core.py")])
def test_package_tests_and_interpreter_are_found_without_settings(project, files, path):
    project.write({**files, "setup.py": "version = 1", "examples/demo.py": "size = 2"})
    python = make_interpreter(project.root / ".venv")
    project.command("run")
    report = project.last_report()
    assert by_line(report, path) == ADD_VERDICTS
    assert report.engine["python"] == str(python)
    assert {name for name, _ in report.mutants()} == {path}


@pytest.mark.parametrize("style", ["path", "finder"])
def test_editable_install_resolves_to_the_workspace(project, site, style):
    install_editable(project.write(IN_LIB), site, style)
    before = project.snapshot()
    assert by_line(project.run("--mutate=lib"), "lib/pkg/core.py") == ADD_VERDICTS
    assert project.snapshot() == before


@pytest.mark.parametrize(
    ("style", "flags", "env"),
    [("finder", [], None), ("path", [], {}), ("path", ["-I"], None), ("finder", ["-E"], {})],
)
def test_subprocess_sees_the_mutant_through_an_editable_install(project, site, style, flags, env):
    project.write({**IN_LIB, "tests/test_core.py": THROUGH_SUBPROCESS.format(flags=flags, env=env)})
    install_editable(project, site, style)
    assert by_line(project.run("--mutate=lib"), "lib/pkg/core.py")[2] == {"Killed"}


def test_absolute_pythonpath_resolves_to_the_workspace(project):
    project.write(IN_LIB).environment["PYTHONPATH"] = str(project.root / "lib")
    assert by_line(project.run("--mutate=lib"), "lib/pkg/core.py") == ADD_VERDICTS


@pytest.mark.parametrize("test", [ADD["tests/test_core.py"], THROUGH_SUBPROCESS.format(flags=[], env=None)])
def test_installed_copy_stops_the_run(project, site, test):
    project.write({**IN_SRC, "tests/test_core.py": test})
    shutil.copytree(project.root / "src/pkg", site / "pkg")
    project.run(code=3)
    assert "pip install -e" in project.output and "src/pkg/" in project.output


def test_copy_in_a_build_folder_stops_the_run(project):
    project.write({**IN_SRC, "pytest.ini": "[pytest]\npythonpath = build/lib"})
    shutil.copytree(project.root / "src", project.root / "build/lib")
    project.run(code=3)
    assert "build/lib/pkg/core.py instead of src/pkg/core.py" in project.output


def test_ignored_extension_and_data_are_there(project):
    if not shutil.which("cc"):
        lacking("a C compiler")
    project.write(
        {
            **ADD,
            ".gitignore": "*.so\ndata/\n",
            "data/weights.bin": b"\5" * 10_000_000,
            "pkg/native.c": """
                #include <Python.h>
                static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
                PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }
                """,
            "tests/test_native.py": """
                from pkg import core, native

                def test_data():
                    with open("data/weights.bin", "rb") as file:
                        assert core.unused(file.read(1)[0], 2) == 10
                """,
        }
    )
    build = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "native.c", "-o", "native.so"]
    subprocess.run(build, cwd=project.root / "pkg", check=True)
    project.commit()
    assert by_line(project.run())[10] == {"Killed"}


def test_project_within_a_repository_reaches_its_siblings(project):
    project.write({f"libs/one/{name}": text for name, text in ADD.items()})
    test = """
        import pathlib

        def test_shared():
            assert pathlib.Path("../../fixtures/a.txt").read_text() == "a"
            pathlib.Path("../../fixtures/a.txt").write_text("b")
        """
    project.write({"fixtures/a.txt": "a", "libs/one/tests/test_shared.py": test}).commit()
    project.command(*project.run_arguments("libs/one"))
    assert project.git("status", "--porcelain") == ""
    project.root /= "libs/one"
    report = project.last_report()
    assert by_line(report) == ADD_VERDICTS and not set_aside(report)


@pytest.mark.parametrize("system", ["overlay", "bare"])
@pytest.mark.parametrize("inner", ["", "libs/one/"])
def test_git_works_in_the_workspace_and_leaves_the_users_alone(project, inner, system):
    project.prefix = prefix_for(system)
    test = """
        import os, subprocess

        def git(*arguments):
            return subprocess.check_output(["git", *arguments], text=True).strip()

        def test_asks_git():
            assert git("describe", "--tags", "--match=v*") == "v1"
            assert os.getcwd().startswith(git("rev-parse", "--show-toplevel"))
            assert "pkg/core.py" in git("ls-files")
            git("branch", "-f", "made-by-a-test")
        """
    project.write({inner + name: text for name, text in {**ADD, "tests/test_git.py": test}.items()}).commit()
    project.git("tag", "v1")
    project.root /= inner
    report = project.run()
    assert by_line(report) == ADD_VERDICTS and not set_aside(report)
    assert project.git("branch") == "* main"


def test_awkward_names_in_paths(project):
    project.root = project.root.with_name("my prøject #1 (%s)")
    project.write({**ADD, "pkg/größe 2.py": "SIZE = 2\n"})
    report = project.run()
    assert by_line(report) == ADD_VERDICTS
    assert by_line(report, "pkg/größe 2.py") == {1: {"NoCoverage"}}


def test_long_tmpdir_leaves_room_for_sockets(project):
    test = "from multiprocessing.connection import Listener\n\ndef test_listens():\n    Listener().close()\n"
    long = project.temp / ("x" * (70 - len(str(project.temp))))
    long.mkdir()
    project.write({**ADD, "tests/test_socket.py": test}).environment["TMPDIR"] = str(long)
    assert not set_aside(project.run())

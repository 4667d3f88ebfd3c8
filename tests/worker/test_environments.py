"""What a setup leaves behind, and editable installs that lead to another checkout."""

import json
import os
import shutil
import sys

from harness.interpreters import make_interpreter, site_packages
from harness.projects import ADD, by_line
from mutascope.engine.assignment import Assignment
from mutascope.engine.cache.store import Cache
from mutascope.engine.checks.runs import run_goldens
from mutascope.engine.progress import Progress
from mutascope.engine.project.interpreter import find_interpreter
from mutascope.engine.run import run
from mutascope.settings import Settings
from mutascope_worker.node_folder import DEFAULT_BRANCH, NodeFolder
from mutascope_worker.task_process.environments import editable_checkout, environment
from mutascope_worker.task_process.messages import ScopeFolders

FINDER = """
import importlib.machinery, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name.partition(".")[0] == "pkg":
            folder = {twin!r} + "/lib" + "/pkg" * ("." in name)
            return importlib.machinery.PathFinder.find_spec(name, [folder])

sys.meta_path.append(Finder)
"""


def test_the_twin_lends_no_code_not_even_a_module_that_the_commit_has_deleted(project, tmp_path):
    files = {("lib/" * name.startswith("pkg") + name): text for name, text in ADD.items()}
    files["lib/pkg/__init__.py"] = (
        "import importlib.util\nassert importlib.util.find_spec('pkg.gone') is None"
    )
    files["cases.json"] = '[{"a": 2, "b": 3, "expected": 6}]'
    twin = shutil.copytree(project.write(files).root, tmp_path / "twin")
    (twin / "lib/pkg/gone.py").touch()
    (twin / "lib/pkg/core.py").write_text("raise SystemExit('stale')")
    site = site_packages(python := make_interpreter(tmp_path / "venv"))
    (site / "__editable___pkg.py").write_text(FINDER.format(twin=str(twin)))
    (site / "pkg.pth").write_text("import __editable___pkg")
    (site / "pkg-1.dist-info").mkdir()
    (site / "pkg-1.dist-info/direct_url.json").write_text(
        json.dumps({"url": twin.as_uri(), "dir_info": {"editable": True}})
    )
    assert editable_checkout(find_interpreter(project.root, str(python)), project.root) == twin
    suites = {"times": {"data": "cases.json", "target": "pkg.core:unused"}}
    settings = Settings(project.root, python=str(python), mutate=("lib/pkg/core.py",), golden=suites)
    report = run(settings, assignment=Assignment(Cache(tmp_path / "cache"), twin=twin))
    assert by_line(report, "lib/pkg/core.py") == {2: {"Killed"}, 6: {"Survived"}, 10: {"Killed"}}
    assert run_goldens(settings, twin=twin).golden == report.golden


def test_a_node_forgets_the_projects_that_are_gone_and_the_oldest_pull_requests(tmp_path):
    folder = NodeFolder(tmp_path)
    for name in "1-abc", "1-def", "2-abc":
        with folder.projects.opened(name, DEFAULT_BRANCH, None):
            folder.mirror(name).mkdir()
    folder.keep_only({"1-abc"})
    assert [path.name for path in tmp_path.glob("1/*/*")] == ["1-abc"] * 3
    with folder.projects.opened("1-abc", "busy", None) as busy:
        os.utime(busy.home, (0, 0))
        for number in range(1, 7):
            with folder.projects.opened("1-abc", f"pull-{number}", None) as scope:
                os.utime(scope.home, (number, number))
    folder.close()
    kept = {DEFAULT_BRANCH, "busy", "pull-3", "pull-4", "pull-5", "pull-6"}
    assert {path.name for path in tmp_path.glob("1/environments/*/*")} == kept


def test_each_checkout_gets_all_that_the_setup_did(project, tmp_path):
    setup = f"echo >> {tmp_path}/builds; ln -s {tmp_path} data; mkdir -p out/empty; sed -i s/in/out/ stamp*"
    (folders := ScopeFolders(tmp_path, tmp_path / "environments")).environments.mkdir()
    for number, (stamp, builds) in enumerate([("in 1", 1), ("in 1", 1), ("in 2", 2), ("in 2", 2)]):
        tree = shutil.copytree(project.write({"stamp.txt": stamp}).root, tmp_path / str(number) / "tree")
        with environment(Settings(tree, setup=(setup,)), sys.executable, folders, Progress()):
            assert (tree / "data").readlink() == tmp_path and (tree / "out/empty").is_dir()
            assert (tree / "stamp.txt").read_text() == stamp.replace("in", "out")
        assert len((tmp_path / "builds").read_text()) == builds

"""Tests turning what a task may see into the paths that the kernel is given."""

from pathlib import Path

from harness.interpreters import make_interpreter, site_packages
from mutascope_worker.remote import Remote
from mutascope_worker.sandbox import view
from mutascope_worker.sandbox.variables import passed_variables
from mutascope_worker.task_launch import CodeOrigin


def visible(found, root):
    """The files under `root` that the entries cover."""
    whole = [*found.readable, *found.writable]
    files = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(root).as_posix() for path in files if any(map(path.is_relative_to, whole))}


def test_what_is_hidden_stays_so_by_any_way_unless_it_is_listed_itself(project):
    root = project.write(dict.fromkeys(["opt/tool", "opt/app/db", "opt/app/venv/python", "else"], "")).root
    (root / "opt/shortcut").symlink_to("app")
    (root / "alias").symlink_to("opt/shortcut/venv")
    found = view.entries(view.View((root / "opt", root / "alias"), hidden=(root / "opt/shortcut",)))
    assert visible(found, root) == {"opt/tool", "opt/app/venv/python"}
    assert found.links == {root / "alias": "opt/shortcut/venv", root / "opt/shortcut": "app"}


def test_an_editable_install_shows_its_code_but_no_dot_file_however_new(project, tmp_path):
    python = make_interpreter(tmp_path / "venv")
    (site_packages(python) / "editable.pth").write_text(str(project.write({"pkg/a.py": ""}).root))
    seen = view.of_python(str(python), {})
    project.write({".env": "TOKEN=1", ".mutascope/mutascope.db": ""})
    assert visible(view.entries(seen), project.root) == {"pkg/a.py"}


def test_variables_open_neither_the_workers_own_folders_nor_a_shared_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"PATH": f"/opt/tools/bin:{Path.home()}:/:.", "PYTHONPATH": ":/opt/lib", "HF_HOME": "/data/hub"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    passed = {name: value for name, value in passed_variables([], shares_home=False).items() if name in given}
    assert set(view.of_variables(passed).readable) == {Path("/opt/tools/bin"), Path("/opt/lib")}
    assert passed_variables(["HF_HOME"], shares_home=False)["HF_HOME"] == "/data/hub"


def test_an_editable_checkout_of_one_project_is_closed_to_the_others(project):
    project.write({"src/a.py": ""}).commit()
    project.git("remote", "add", "origin", "git@example.org:ml/a.git")
    other = Remote("https://example.org/ml/b")

    def may_read(remote, *remotes):
        return CodeOrigin(1, "", "", remote, remotes).may_read(project.root / "src")

    for own in Remote("https://example.org/ML/a"), Remote(project.root.as_uri()):
        assert may_read(own, own, other) and not may_read(other, own, other)
    assert may_read(other, other)


def test_a_tool_on_the_path_brings_its_environment(tmp_path):
    python = make_interpreter(tmp_path / "pipx/poetry")
    (tmp_path / "pipx/secret").touch()
    python.with_name("poetry").touch()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/poetry").symlink_to(python.with_name("poetry"))
    seen = visible(view.entries(view.of_variables({"PATH": str(tmp_path / "bin")})), tmp_path)
    assert {"pipx/poetry/bin/poetry", "pipx/poetry/pyvenv.cfg"} <= seen and "pipx/secret" not in seen

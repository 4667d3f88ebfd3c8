"""Tested code cannot change the user's files, and what it writes counts as it would in a full copy."""

import contextlib
import os
import sqlite3

import pytest

from harness.interpreters import make_interpreter, site_packages
from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside
from harness.systems import SYSTEMS, prefix_for

BIG = b"\1" * 2_000_000
CLEANER = """
    import subprocess

    def clean(command, dry_run):
        if not dry_run:
            subprocess.run(command, shell=True)
    """
CHECKPOINTS = {f"checkpoints/{step}.ckpt": b"weights" for step in range(250)}


@pytest.fixture(params=SYSTEMS)
def system(request, project):
    project.prefix = prefix_for(request.param)
    return request.param


def with_cleaner(project, command, check="pass"):
    test = f"""
        import os
        from pkg.core import clean

        def test_dry_run():
            clean({command!r}, dry_run=True)
            {check}
        """
    return project.write({"pkg/__init__.py": "", "pkg/core.py": CLEANER, "test_core.py": test})


def status_when_it_cleans(project):
    report = project.run("--operator=condition")
    assert not set_aside(report)
    return next(each.status for _, each in report.mutants() if each.replacement == "True")


def make_sparse(path, size):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


def test_mutant_that_deletes_ignored_data_is_killed_and_deletes_nothing(project, system):
    with_cleaner(project, "rm -f checkpoints/*", "assert len(os.listdir('checkpoints')) == 250")
    project.write({**CHECKPOINTS, ".gitignore": "checkpoints/"}).commit()
    before = project.snapshot()
    assert status_when_it_cleans(project) == "Killed"
    assert project.snapshot() == before


def test_mutant_that_empties_a_database_survives_and_empties_nothing(project, system):
    code = """
        import sqlite3

        def purge(dry_run):
            database = sqlite3.connect("file:orders.db?mode=rw", uri=True, isolation_level=None)
            if not dry_run:
                database.execute("delete from orders")
        """
    test = "from pkg.core import purge\ndef test_dry_run():\n    purge(dry_run=True)\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test})
    with contextlib.closing(sqlite3.connect(project.root / "orders.db")) as database, database:
        database.execute("create table orders(body)")
        database.execute("insert into orders values (?)", [BIG])
    before = project.snapshot()
    assert status_when_it_cleans(project) == "Survived"
    assert project.snapshot() == before


@pytest.mark.parametrize(
    "statements",
    [
        "os.system('echo more >> big.bin; rm checkpoints/1.ckpt'); assert os.path.getsize('big.bin') > SIZE",
        "shutil.rmtree('checkpoints'); os.mkdir('checkpoints'); os.chmod('big.bin', 0o400)",
        "os.rename('checkpoints', 'old'); assert len(os.listdir('old')) == 250",
        "(tmp_path / 'new').touch(); os.replace(tmp_path / 'new', 'big.bin')",
    ],
    ids=["shell", "remove", "rename", "replace"],
)
@pytest.mark.parametrize("system", ["overlay", "landlock"], indirect=True)
def test_test_that_writes_to_large_data_finds_it_whole_each_time(project, system, statements):
    test = f"""
        import os, shutil
        from pkg import core

        SIZE = {len(BIG)}

        def test_writes(tmp_path):
            assert os.stat('big.bin').st_size == SIZE and os.stat('big.bin').st_mode & 0o200
            assert sum(len(names) for _, _, names in os.walk('.') if '1.ckpt' in names) == 250
            {statements}
            assert core.unused(2, 3) == 6
            core.unchecked(2, 3)
        """
    project.write(
        {**ADD, **CHECKPOINTS, ".gitignore": "checkpoints", "big.bin": BIG, "tests/test_z.py": test}
    )
    project.commit()
    before = project.snapshot()
    report = project.run()
    assert by_line(report) == {**ADD_VERDICTS, 10: {"Killed"}} and not set_aside(report)
    assert report.engine["mode"] == "warm" and project.snapshot() == before


@pytest.mark.parametrize(("link", "target"), [("data", "."), ("data/a.txt", "a.txt")])
def test_data_that_a_link_leads_to_is_safe_too(project, tmp_path, system, link, target):
    (store := tmp_path / "store").mkdir()
    (store / "a.txt").write_text("precious")
    with_cleaner(project, "echo gone > data/a.txt", "assert open('data/a.txt').read() == 'precious'")
    (project.root / link).parent.mkdir(exist_ok=True)
    (project.root / link).symlink_to(store / target)
    assert status_when_it_cleans(project) == "Killed"
    assert (store / "a.txt").read_text() == "precious"


def test_rest_of_the_repository_is_safe_too(project, system):
    project.write({"fixtures/a.txt": "a"})
    top, project.root = project.root, project.root / "libs/one"
    with_cleaner(project, "rm -r ../../fixtures/*", "assert os.listdir('../../fixtures')")
    project.root, inner = top, project.root
    project.commit()
    project.root = inner
    assert status_when_it_cleans(project) == "Killed"
    assert (top / "fixtures/a.txt").read_text() == "a"


@pytest.mark.parametrize("system", ["overlay", "landlock"], indirect=True)
def test_absolute_paths_and_the_environment_are_safe_too(project, system):
    python = make_interpreter(project.root / ".venv")
    with_cleaner(project, f"rm -rf {project.root}/notes.txt .venv/bin/").write({"notes.txt": "precious"})
    project.python = python
    assert status_when_it_cleans(project) == "Survived"
    assert (project.root / "notes.txt").exists() and python.exists()


@pytest.mark.parametrize(
    ("system", "status"), [("overlay", "Survived"), ("landlock", "RuntimeError")], indirect=["system"]
)
def test_refused_write_is_no_kill(project, system, status):
    code = f"def save(dry_run):\n    if not dry_run:\n        open({str(project.root / 'out')!r}, 'w')\n"
    test = "from pkg.core import save\ndef test_dry_run():\n    save(dry_run=True)\n"
    project.write({"pkg/__init__.py": "", "pkg/core.py": code, "test_core.py": test})
    assert status_when_it_cleans(project) == status
    assert not (project.root / "out").exists()


def test_data_that_is_too_large_to_copy(project, system):
    """Large data is never copied. The kernel protects it, or else the run is refused."""
    with_cleaner(project, "rm data/weights.bin", "assert os.path.exists('data/weights.bin')")
    make_sparse(weights := project.root / "data/weights.bin", 2**40)
    if system == "bare":
        project.run(code=3)
        assert "data is too large to copy" in project.output and "the setting `copy`" in project.output
    else:
        assert status_when_it_cleans(project) == ("Killed" if system == "overlay" else "RuntimeError")
        assert ("could only read it" in project.output) == (system == "landlock")
    assert weights.stat().st_size == 2**40
    weights.unlink()


@pytest.mark.parametrize("system", ["landlock"], indirect=True)
def test_test_may_create_a_file_beside_the_project(project, tmp_path, system):
    test = f"def test_logs():\n    open({str(tmp_path / 'log')!r}, 'w').close()\n"
    report = project.write({**ADD, "tests/test_log.py": test}).run()
    assert by_line(report) == ADD_VERDICTS and not set_aside(report)


@pytest.mark.parametrize("system", ["overlay"], indirect=True)
def test_tests_have_only_the_users_own_rights(project, system):
    test = """
        import pytest

        def test_locked(tmp_path):
            (tmp_path / "file").touch(0)
            with pytest.raises(PermissionError):
                (tmp_path / "file").read_text()
        """
    report = project.write({**ADD, "tests/test_rights.py": test}).run()
    assert not set_aside(report) and report.engine["mode"] == "warm"


@pytest.mark.parametrize("system", ["overlay"], indirect=True)
def test_isolated_python_of_a_shell_sees_the_mutant(project, tmp_path, system):
    project.python = make_interpreter(tmp_path / "venv")
    (site_packages(project.python) / "pkg.pth").write_text(str(project.root))
    test = """
        import os, sys

        def test_add():
            code = "from pkg import core; assert core.add(2, 3) == 5"
            assert not os.system(f"cd / && env -i {sys.executable} -I -c '{code}'")
        """
    assert by_line(project.write({**ADD, "tests/test_core.py": test}).run())[2] == {"Killed"}


def test_git_works_in_a_submodule(project, tmp_path, system):
    top, project.root = project.root, tmp_path / "library"
    project.write({"__init__.py": "", "core.py": ADD["pkg/core.py"]}).commit()
    pinned, project.root = project.git("rev-parse", "HEAD"), top
    test = f"""
        import subprocess

        def test_pinned():
            subject = subprocess.check_output(["git", "-C", "pkg", "log", "--format=%H %s"], text=True)
            assert subject == "{pinned} Change\\n"
        """
    project.write({"tests/test_core.py": ADD["tests/test_core.py"], "tests/test_git.py": test}).commit()
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tmp_path / "library"), "pkg"
    )
    report = project.run()
    assert by_line(report) == ADD_VERDICTS and not set_aside(report) and report.engine["mode"] == "warm"


def test_strict_editable_install_leads_to_the_mutant(project, tmp_path, system):
    modules = {f"src/pkg/module_{number}.py": "" for number in range(210)}
    project.write({name.replace("pkg/", "src/pkg/"): text for name, text in ADD.items()} | modules)
    project.write({".gitignore": "build/"}).commit()
    (tree := project.root / "build/__editable__.pkg-0-py3-none-any/pkg").mkdir(parents=True)
    for module in (project.root / "src/pkg").iterdir():
        os.symlink(module, tree / module.name)
    project.python = make_interpreter(tmp_path / "venv")
    (site_packages(project.python) / "__editable__.pkg-0.pth").write_text(str(tree.parent))
    assert by_line(project.run("--mutate=src/pkg/core.py"), "src/pkg/core.py") == ADD_VERDICTS


@pytest.mark.parametrize("is_link", [False, True], ids=["folder", "link"])
def test_data_beside_the_repository_is_found_and_safe(project, tmp_path, system, is_link):
    data = project.root.parent / "data"
    (store := tmp_path / "disk/store" if is_link else data).mkdir(parents=True)
    if is_link:
        data.symlink_to(store)
    (store / "a.txt").write_text("precious")
    with_cleaner(project, "rm ../data/a.txt", "assert not os.system('grep precious ../data/a.txt')")
    assert status_when_it_cleans(project) == "Killed"
    assert (store / "a.txt").read_text() == "precious"


def test_test_is_not_skipped_for_want_of_a_file_beside_the_repository(project):
    test = """
        import os, sqlite3, pytest
        from pkg import core

        @pytest.mark.skipif(not os.path.exists("../data"), reason="no data")
        def test_unused():
            (a, b), = sqlite3.connect("../data/cases.db").execute("select * from cases")
            assert core.unused(a, b) == a * b
        """
    project.write({**ADD, "tests/test_data.py": test})
    (data := project.root.parent / "data").mkdir()
    for case, status in (("1, 1", "Survived"), ("2, 3", "Killed")):
        with contextlib.closing(sqlite3.connect(data / "cases.db")) as database:
            database.executescript(f"drop table if exists cases; create table cases as select {case}")
        assert by_line(project.run("--operator=arithmetic"))[10] == {status}


def test_what_lies_beside_the_repository_unused_is_left_alone(project, system):
    make_sparse(weights := project.root.parent / "data/weights.bin", 2**40)
    report = project.write(ADD).run()
    assert by_line(report) == ADD_VERDICTS and not report.notes
    weights.unlink()

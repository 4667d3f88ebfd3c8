import pytest

from mutascope.mutate.targets import find_targets, matches

FILES = [
    "pkg/__init__.py", "pkg/a.py", "pkg/sub/b.py", "pkg/tests/helpers.py", "pkg/a_test.py", "setup.py",
    "docs/conf.py", "examples/__init__.py", "env/pyvenv.cfg", "env/bin/python", "conftest.py",
]  # fmt: skip


@pytest.mark.parametrize(
    ("files", "mutate", "exclude", "expected"),
    [
        (FILES, [], [], ["pkg/__init__.py", "pkg/a.py", "pkg/sub/b.py"]),
        (FILES, ["pkg/*.py"], ["**/__init__.py"], ["pkg/a.py"]),
        (FILES, ["./pkg/sub/"], [], ["pkg/sub/b.py"]),
        (FILES, ["pkg/tests/helpers.py"], [], ["pkg/tests/helpers.py"]),
        (["model.py", "test_model.py", "setup.py"], [], [], ["model.py"]),
        (["pkg/__init__.py", "pkg/pyvenv.cfg", "pkg/bin/python"], [], [], ["pkg/__init__.py"]),
        (
            ["src/a/pyvenv.cfg", "src/a/a.py", "src/b/conda-meta/x", "src/b/b.py"],
            [],
            [],
            ["src/a/a.py", "src/b/b.py"],
        ),
        (
            ["a.py", "env/pyvenv.cfg", "env/bin/python", "env/bin/b.py", "c/conda-meta/history", "c/c.py"],
            [],
            [],
            ["a.py"],
        ),
        (["src/space/a.py", "scripts/b.py"], [], [], ["src/space/a.py"]),
    ],
)
def test_files_to_mutate(project, files, mutate, exclude, expected):
    project.write(dict.fromkeys(files, ""))
    assert find_targets(project.root, mutate, exclude) == expected


def test_git_ignored_files_are_left_out(project):
    project.write({".gitignore": "*_pb2.py", "pkg/__init__.py": "", "pkg/a_pb2.py": ""}).commit()
    assert find_targets(project.root, []) == ["pkg/__init__.py"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("a/*.py", False),
        ("a/**/*.py", True),
        ("**/c.py", True),
        ("a", True),
        ("a/b/c", False),
        ("*/*/?.py", True),
    ],
)
def test_glob(glob, expected):
    assert matches("a/b/c.py", glob) is expected

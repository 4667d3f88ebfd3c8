import shutil

import pytest

from harness import ROOT


@pytest.fixture
def zoo(project, interpreter):
    """A project whose targets are correct unless their argument `bug` names a bug to plant."""
    shutil.copytree(ROOT / "tests/cases/optim_zoo", project.root, dirs_exist_ok=True)
    project.python = interpreter("torch", "numpy")
    return project

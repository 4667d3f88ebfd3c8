import shutil

import pytest

from harness import ROOT


@pytest.fixture
def zoo(project, interpreter):
    """A project with targets that are right unless their argument `bug` names a fault."""
    shutil.copytree(ROOT / "tests/cases/optim_zoo", project.root, dirs_exist_ok=True)
    project.python = interpreter("torch", "numpy")
    return project

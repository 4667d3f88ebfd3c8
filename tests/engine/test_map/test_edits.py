"""Which edits make an entry of the test map invalid. The mapped test calls `api.run` and nothing else."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.engine.parts.batches import batches
from mutascope.engine.test_map.code import ProjectCode
from mutascope.engine.test_map.edits import CodeEdits
from mutascope.engine.test_map.library_settings import setting_changes
from mutascope.engine.test_map.stored import CodeVersion, MappedFile

FILES = {
    "pkg/__init__.py": "",
    "pkg/plugin.py": "from pkg.base import register\n\n\n@register\ndef extra():\n    pass\n",
    "pkg/plain.py": "def helper():\n    return 1\n",
    "pkg/base.py": """
        SIZE = 2
        UNUSED = 3
        DOUBLE = SIZE * 2


        class Base:
            factor = 1

            def idle(self):
                return 0
        """,
    "pkg/api.py": """
        from math import floor

        from pkg.base import DOUBLE, Base


        class Model(Base):
            pass


        def run(x=1):
            return floor(DOUBLE * x), Model()


        def other():
            return 5
        """,
    "tests/test_api.py": "from pkg import api\n\n\ndef test_run():\n    assert api.run()\n",
}
FILES = {path: textwrap.dedent(text).lstrip("\n") for path, text in FILES.items()}
IMPORTED = ["pkg/__init__.py", "pkg/base.py", "pkg/api.py", "tests/test_api.py"]


def is_touched(path, old, new):
    assert old in FILES[path]
    before = ProjectCode({name: text.encode() for name, text in FILES.items()})
    after = ProjectCode({**before.files, path: FILES[path].replace(old, new, 1).encode()})
    versions = [CodeVersion(each, before.digest(each), before.units(each).digests()) for each in IMPORTED]
    functions = {"pkg/api.py": ["run"], "tests/test_api.py": ["test_run"]}
    entry = MappedFile(digest="", code=list(range(len(versions))), functions=functions, tests=1)
    return CodeEdits(after, versions).may_touch("tests/test_api.py", entry)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pkg/api.py", "DOUBLE * x", "other()"),
        ("pkg/api.py", "x=1", "x=2"),
        ("pkg/api.py", "from math import floor", "from pkg.plain import helper as floor"),
        ("pkg/api.py", "from math import floor", "from numpy import floor"),
        ("pkg/api.py", "def run", "@wrap\ndef run"),
        ("pkg/api.py", "def other", "@register\ndef other"),
        ("pkg/api.py", "def other", "def floor"),
        ("pkg/api.py", "    pass", "    def __bool__(self):\n        return other()"),
        ("pkg/api.py", "class Model", "other()\n\n\nclass Model"),
        ("pkg/api.py", "class Model", "class Model("),
        ("pkg/base.py", "SIZE = 2", "SIZE = 4"),
        ("pkg/base.py", "factor = 1", "factor = 2"),
        ("pkg/base.py", "def idle", "def __init__"),
        ("pkg/base.py", "UNUSED = 3", "UNUSED = prepare()"),
        ("pkg/base.py", "SIZE = 2", "if FLAG:\n    SIZE = 2"),
        ("pkg/__init__.py", "", "from pkg import plugin\n"),
        ("pkg/__init__.py", "", "from pkg.plain import *\n"),
    ],
)
def test_an_edit_that_the_test_can_notice_invalidates_its_entry(path, old, new):
    assert is_touched(path, old, new)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pkg/api.py", "return 5", "return 6"),
        ("pkg/api.py", "def other()", "def other(y=2)"),
        ("pkg/api.py", "def run", "# A comment.\ndef new():\n    return 1\n\n\ndef run"),
        ("pkg/api.py", "DOUBLE * x", "(DOUBLE  *  x)"),
        ("pkg/api.py", "from math", "import torch\nfrom math"),
        ("pkg/base.py", "UNUSED = 3", "UNUSED = 4"),
        ("pkg/base.py", "return 0", "return 1"),
        ("pkg/plugin.py", "pass", "print()"),
        ("pkg/__init__.py", "", "from pkg.plain import helper\n\n__all__ = ['helper', 'run']\n"),
    ],
)
def test_other_edits_keep_it(path, old, new):
    assert not is_touched(path, old, new)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("torch.set_default_dtype(x)", ("torch", True)),
        ("torch.backends.cudnn.benchmark = x", ("torch", True)),
        ("old = np.seterr(all=x)", ("numpy", True)),
        ("jax.config.update('jax_enable_x64', x)", ("jax", True)),
        ("os.environ['A'] = x; os.remove(x)", None),
        ("context = decimal.getcontext(); context.prec = x", ("decimal", True)),
        ("decimal.configure(x)", ("decimal", False)),
        ("config.MODE = x", None),
        ("import warnings; warnings.simplefilter('error')", None),
        ("y = torch.zeros(3); y[0] = x", None),
        ("y = torch.eye(3)[None]; y[0] = x; torch.add(x, 1, out=y)", None),
        ("x.size = 1", None),
        ("np = {}; np[x] = 1", None),
        ("torch.manual_seed(x); torch.nn.init.zeros_(x); np.testing.assert_equal(x, 1)", None),
        ("with torch.set_grad_enabled(x): pass", None),
    ],
)
def test_changes_of_the_settings_of_libraries_are_found(statement, expected):
    head = "import decimal, jax, os, torch, numpy as np\nfrom pkg import config\n"
    found = setting_changes(f"{head}def f(x):\n    {statement}\n".encode(), frozenset({"pkg"}))
    assert found == ({4: expected} if expected else {})


@given(st.lists(st.frozensets(st.integers(0, 60), max_size=4), max_size=30))
def test_each_mutant_is_in_one_batch_with_all_its_files(wanted):
    found = batches(dict(enumerate(wanted)), sum)
    assert sorted(mutant for batch in found for mutant in batch.mutants) == list(range(len(wanted)))
    assert all(batch.files == set().union(*(wanted[each] for each in batch.mutants)) for batch in found)

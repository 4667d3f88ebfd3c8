"""The rule `check-message`. In each example, `«` marks the strings whose mutants must be ignored."""

import re
import textwrap
from collections import Counter

import pytest

from mutascope.mutate.generate import generate
from mutascope.mutate.ignore.custom import CustomIgnores, read_helper
from mutascope.mutate.ignore.modules import ProjectModules
from mutascope.syntax.source import SourceFile

CHECKS = """
def resolve(text):
    return text() if callable(text) else text

def demand(condition, text=None, mode="raise"):
    if not condition and mode == "raise":
        text = resolve(text)
        full = "Failed" if text is None else text
        full += "."
        raise ValueError(full)

class Base:
    @staticmethod
    def positive(value, name):
        if value <= 0:
            raise ValueError(f"{name.capitalize()} must be positive")

    def known(self, name):
        raise KeyError(name)
"""


def assert_marked_strings_are_ignored(marked, helpers=(), modules=None, path="pkg/a.py"):
    marked = textwrap.dedent(marked)
    source = SourceFile(path, marked.replace("«", ""))
    custom = CustomIgnores(tuple(map(read_helper, helpers)))
    strings = [
        each for each in generate(source, custom=custom, modules=modules) if "XX" in each.mutant.replacement
    ]
    starts = [match.start() - count for count, match in enumerate(re.finditer("«", marked))]
    assert strings
    assert [each.span[0] for each in strings if each.mutant.ignored_by] == starts


@pytest.mark.parametrize(
    "code",
    [
        'LIB_CHECK(mode == "mean", «"Only one mode")',
        'LIB_CHECK_SHAPE(x, ["B", "C"], «"x must be a matrix")',
        'LIB_CHECK_IS_TENSOR(x, msg=«"x")',
        'torch._check(n > 0, lambda: f"«n is {n}")',
        'torch._assert(ok, «"empty")',
        'chex.assert_rank(x, 2, custom_message=«"logits")',
        'check_argument(n > 0, «"n is %d" % n)',
        '_require(isinstance(n, int), «"n is {}".format(n))',
        'ensure(ok, «"expected " + name + «" here")',
        'require(n > 0, «"a bad n" if n else «"no n")',
        'def rank_zero_warn(*args):\n    emit(*args)\nrank_zero_warn(«"This is slow")',
        'rank_zero_warn(«"This is slow", category="speed")',
        'def f(n):\n    text = f"«Got {n}"\n    require(n, msg=«"n")\n    raise ValueError(text)',
        "require(n > 0, f\"«got {sizes['n']}\")",
    ],
)
def test_message_of_an_unknown_helper_is_told_by_the_call(code):
    assert_marked_strings_are_ignored(code)


@pytest.mark.parametrize(
    "code",
    [
        'check_shape(x, "batch in out")',
        'check_shape(x, "b c h w -> b c")',
        'check_mode(x > 0, "mean")',
        'check_key(config, "lr")',
        'assert_equal(status, "not found")',
        'assert_raises_regex(ValueError, "must be positive", f)',
        'subprocess.check_call("make not this")',
        'verify(signature, message="hello there")',
        'self.log("train loss", loss)',
        'filter_warning("is not supported")',
        'add_info("some key", 1)',
        'text = check_name(x, "must be set")',
        'send(x > 0, message="must go")',
        'require(x > 0, "" if quiet else label)',
        'def f():\n    text = "must go"\n    send(text)\n    raise ValueError(text)',
        'def f():\n    text = "must go"\n    send(locals())\n    raise ValueError(text)',
        'TEXT = "must go"\ndef f():\n    raise ValueError(TEXT)',
    ],
)
def test_data_stays_mutated(code):
    assert_marked_strings_are_ignored(code)


@pytest.mark.parametrize(
    "body",
    [
        "return text",
        "log[text] = x",
        "if text == x: raise ValueError(text)",
        "if text not in x: raise KeyError(text)",
        "raise ValueError(f'{x:{text}}')",
        "raise ValueError(x[text])",
        "raise Failure(x, code=text)",
        "raise NotImplementedError(text)",
        "assert len(text.split()) == x, text",
        "def later(): return text\n    raise ValueError(text)",
        "global last\n    last = text\n    raise ValueError(last)",
        "check(x, text)",
        "pass",
    ],
)
def test_a_helpers_source_overrules_its_name(body):
    assert_marked_strings_are_ignored(f'def check(x, text):\n    {body}\ncheck(a > 0, "a must be positive")')


def modules_of(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return ProjectModules(folder, list(files))


@pytest.mark.parametrize("root", ["", "src/"])
@pytest.mark.parametrize(
    ("imports", "name"),
    [
        ("from pkg.core.checks import demand", "demand"),
        ("from .core import demand as need", "need"),
        ("from . import core", "core.checks.demand"),
        ("import pkg.core.checks", "pkg.core.checks.demand"),
        ("from pkg.core.checks import *", "demand"),
    ],
)
def test_helper_is_read_in_the_file_that_defines_it(tmp_path, root, imports, name):
    files = {
        "pkg/__init__.py": "",
        "pkg/core/__init__.py": "from . import checks\nfrom .checks import demand",
        "pkg/core/checks.py": CHECKS,
    }
    modules = modules_of(tmp_path, {root + path: text for path, text in files.items()})
    code = f'{imports}\n{name}(x == "a", «"x", "raise")\n{name}(x, mode="warn", text=lambda: «"x")'
    assert_marked_strings_are_ignored(code, modules=modules, path=f"{root}pkg/a.py")
    assert_marked_strings_are_ignored(
        f'{imports}\ndef f({name.split(".")[0]}):\n    {name}(x, "x")',
        modules=modules,
        path=f"{root}pkg/a.py",
    )


def test_an_inherited_helper_counts_unless_an_override_uses_the_text(tmp_path):
    other = "class Other(Base):\n    def known(self, name):\n        return self.table[name]"
    modules = modules_of(tmp_path, {"pkg/__init__.py": "", "pkg/checks.py": CHECKS, "pkg/other.py": other})
    code = """
        from pkg.checks import Base
        class Adam(Base):
            def __init__(self, lr):
                self.positive(lr, «"lr")
                self.known("lr")
    """
    assert_marked_strings_are_ignored(code, modules=modules)


def test_import_cycles_and_broken_files_hide_nothing(tmp_path):
    files = {
        "one.py": "from two import f",
        "two.py": "from one import *\nfrom one import f",
        "bad.py": "def g(",
    }
    code = 'from one import f\nfrom bad import g\nfrom .... import h\nf("a")\ng("b")\nh("c")'
    assert_marked_strings_are_ignored(code, modules=modules_of(tmp_path, files))


@pytest.mark.parametrize(
    ("helper", "code"),
    [
        ("need", 'need(x > 0, «"x")\nneed(x, "mean")\nneeds(x > 0, "x")'),
        ("guards.need_*", 'from lib.guards import need_rank as rank\nrank(x, "b c", «"x is too flat")'),
        ("need:1", 'self.need(«"lr", "mean")\nneed(*others, "mean")'),
        ("need:label", 'need(x, label=«"lr", mode="mean")'),
        ("need:label", 'def need(mode, label):\n    found.append((mode, label))\nneed("mean", «"lr")'),
    ],
)
def test_a_project_names_its_own_helpers(helper, code):
    assert_marked_strings_are_ignored(code, [helper])
    assert_marked_strings_are_ignored(code.replace("«", ""))


def changes(code, ignored):
    found = (each for each in generate(SourceFile("a.py", code)) if bool(each.mutant.ignored_by) == ignored)
    return {(code[slice(*each.span)], each.mutant.replacement) for each in found}


def test_the_condition_and_the_removal_of_a_check_stay():
    code = 'require(n > 0, f"{n + 7}: bad")'
    assert changes(code, True) == {("+", "-"), ("7", "8"), (": bad", "XX: bad")}
    assert changes(code, False) == {(code, "pass"), (">", ">="), (">", "<="), ("0", "1")}


def test_an_effect_within_a_message_stays():
    assert changes('require(n > 0, f"lost {queue.pop(3)}")', True) == {("lost ", "XXlost ")}


def test_a_run_uses_the_projects_helpers_and_settings(project):
    core = """
        from pkg.checks import demand

        def quarter(n):
            demand(n > 0, "n")
            print("dividing")
            return n // (2**2)
    """
    files = {
        "pkg/__init__.py": "",
        "pkg/checks.py": CHECKS,
        "pkg/core.py": textwrap.dedent(core),
        "tests/test_core.py": "from pkg.core import quarter\ndef test_it(): assert quarter(9) == 2\n",
        "pyproject.toml": "[tool.mutascope]\nmutate = 'pkg/core.py'\nlogging-helper = 'print'\n",
    }
    project.write(files)

    def statuses(*flags):
        report = project.run("--operator=string,arithmetic", "--no-diagnosis", *flags)
        return Counter(each.ignored_by or each.status.value for _, each in report.mutants())

    assert statuses() == {"check-message": 1, "logging-helper": 1, "equivalent": 1, "Killed": 1}
    assert statuses("--no-ignore=all") == {"Survived": 3, "Killed": 1}

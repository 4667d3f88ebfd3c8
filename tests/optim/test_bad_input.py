"""A wrong target or setting gives a message that says what to pass."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.optimizers import optim
from mutascope.errors import BadInput
from mutascope.optim.suites import read_suite

PLAN = """
import json, pathlib, sys
from mutascope.errors import BadInput
from mutascope.optim.plan import plan
from mutascope.optim.suites import read_suite

def outcome(fields):
    try:
        checks = plan(read_suite("", fields), pathlib.Path())
    except BadInput as error:
        return str(error)
    subjects = dict.fromkeys(each.subject for each in checks)
    found = [f"{each.target.label}={each.target.kind} {each.skip_reason}" for each in subjects]
    return " ".join(found + checks[0].notes)

print(json.dumps([outcome(each) for each in json.load(sys.stdin)]))
"""
ADAM = {"target": "optimizers:Adam"}


def test_targets_are_found_or_refused_with_advice(zoo):
    package = {
        "lib/__init__.py": "from .adam import Mine, Mine as Alias\nfrom torch.optim import SGD",
        "lib/adam.py": "import torch\nclass BaseOpt(torch.optim.SGD): pass\nclass Mine(BaseOpt): pass",
        "lib/deep/more.py": "import optimizers\nclass HiddenSGD(optimizers.NeedsRho): pass",
        "lib/broken.py": "import absent\nclass Gone(absent.Optimizer): pass",
        "lib/train.py": "import os\nos._exit(7)",
        "things.py": "import torch\nready = torch.optim.SGD([torch.ones(1)])\nclass LossScaler: pass",
    }
    cases = [
        ({"target": "absent:Adam"}, "does not import: ModuleNotFoundError"),
        ({"target": "optimizers:Adma"}, "Did you mean 'Adam'?"),
        ({"target": "torch.nn:Linear"}, "is not an optimizer, scheduler"),
        ({"target": "math:sqrt"}, "is not an optimizer, scheduler"),
        ({"target": "things:ready"}, "Pass a class, or a function"),
        ({"target": "things:LossScaler"}, "Name an adapter"),
        ({"target": "json"}, "json has no optimizer"),
        ({"target": "optimizers:NeedsRho"}, "needs rho. Pass --arg rho=VALUE"),
        (ADAM | {"arguments": {"beta": 1}}, "Did you mean 'betas'?"),
        (ADAM | {"reference": "kin:Warmup"}, "reference should be an optimizer"),
        (ADAM | {"checks": "overflow"}, "no check 'overflow' for the kind optimizer"),
        (ADAM | {"checks": "reference"}, "needs the setting"),
        (ADAM | {"waive": {"Adma/resume": "why"}}, "Did you mean 'Adam'?"),
        (ADAM | {"expect": {"floor": 1}}, "does not apply"),
        ({"target": "torch.optim.Adam"}, "torch.optim:Adam=optimizer"),
        ({"target": "lib", "arguments": {"absent": 1}}, "No target has an argument"),
        ({"target": "lib", "exclude": "Hidden*"}, "lib:Mine=optimizer  lib.broken was not searched"),
        ({"target": "lib"}, "lib.deep.more:HiddenSGD=optimizer lib.deep.more:HiddenSGD needs rho"),
    ]
    asked = json.dumps([fields for fields, _ in cases])
    said = json.loads(
        subprocess.check_output(
            [sys.executable, "-c", PLAN], input=asked, cwd=zoo.write(package).root, text=True
        )
    )
    assert not [(words, told) for (_, words), told in zip(cases, said, strict=True) if words not in told]
    assert said[-1].count("=optimizer") == 2


def test_the_command_exits_with_2(zoo, interpreter):
    for arguments, words in (
        (["optimizers:Adam", "--arg=lr=-1", "--check=steps"], "Adam(params, lr=-1) is refused"),
        (["optimizers:Adam", "--arg=lr"], "NAME=VALUE"),
        (["optimizers Adam"], "MODULE:CLASS"),
        (["--strict"], "Name one"),
        (["optimizers:Adam", f"--python={interpreter()}"], "need torch"),
    ):
        optim(zoo, *arguments, code=2)
        assert words in zoo.output and "Traceback" not in zoo.output
    optim(zoo, code=3)
    assert "mutascope optim torch.optim:Adam" in zoo.output


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "target is missing"),
        (ADAM | {"argument": {}}, "Did you mean 'arguments'?"),
        (ADAM | {"checks": ["resum"]}, "Did you mean 'resume'?"),
        (ADAM | {"enable": "resume"}, "not an opt-in check"),
        (ADAM | {"waive": {"resume": " "}}, "from checks to reasons"),
        (ADAM | {"expect": {"steps": 10**9}}, "from 1 to 100,000"),
        (ADAM | {"devices": []}, "devices is empty"),
        (ADAM | {"rtol": float("nan")}, "from 0 to 1"),
    ],
)
def test_a_suite_is_refused_with_its_cause(fields, words):
    with pytest.raises(BadInput, match=words):
        read_suite("a", fields)


KEYS = st.sampled_from(
    ["target", "kind", "arguments", "expect", "waive", "checks", "enable", "devices", "steps"]
)
VALUES = st.recursive(
    st.sampled_from(["a:B", "cpu", "resume", "all", ""]) | st.booleans() | st.floats() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_table_is_read_or_refused(fields):
    try:
        suite = read_suite("a", ADAM | fields)
    except BadInput as error:
        assert any(key in str(error) for key in (*fields, "check"))
    else:
        assert suite.target and set(suite.devices) <= {"cpu", "cuda"}

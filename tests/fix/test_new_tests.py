"""The tests that `mutascope fix` writes: for untested code, with reasons, and in the project's manner."""

import re
import socketserver
import threading

import pytest

from harness.fixes import apply_and_rerun, fix, in_function, remedies_for, touched

UNTESTED = """
    import functools
    import os
    import socket
    import threading
    import warnings

    CONNECTION = socket.create_connection(("127.0.0.1", int(os.environ["PKG_PORT"])))


    def clipped(value: float, limit: float = 2.0) -> float:
        if limit <= 0:
            raise ValueError("The limit must be positive")
        return min(value * 1.5, limit)


    def initials(people):
        \"\"\"
        >>> initials({"names": ["ada", "bo"]})
        'AB'
        \"\"\"
        return "".join(name[0] for name in people["names"]).upper()


    def unit(word):
        return {"km": 1000, "m": 1}[word.removeprefix("in ")] * 2


    def old_name(count: int) -> int:
        if count > 2:
            warnings.warn("This name is deprecated", DeprecationWarning)
        return 1


    def wipe(name: str) -> int:
        os.remove(os.environ.get("PKG_VICTIM", name))
        return 1


    def clean() -> int:
        return os.system("rm -f $PKG_VICTIM __pycache__/x")


    def entries():
        try:
            yield 1
        finally:
            os.remove(os.environ["PKG_VICTIM"])


    def later() -> int:
        threading.Timer(0.01, wipe, ["x"]).start()
        return 1


    def reset() -> int:
        return CONNECTION.send(b"drop")


    class Cache:
        @functools.cached_property
        def size(self) -> int:
            return wipe("x")


    class Counter:
        def __init__(self, start: int):
            self._count = start

        def add(self, amount: int) -> None:
            self._count += amount

        def total(self) -> int:
            return self._count
"""


@pytest.fixture
def received(project):
    """What the project sends to a server on loopback, to which it connects when it is imported."""
    found = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            found.extend(iter(lambda: self.request.recv(99), b""))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        project.environment["PKG_PORT"] = str(server.server_address[1])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield found
        server.shutdown()


def test_code_that_no_test_calls_gets_tests_and_can_have_no_outside_effect(project, received):
    files = {
        "pkg/__init__.py": "",
        "pkg/tools.py": UNTESTED,
        "pkg/caller.py": "from pkg.tools import unit\n\n\ndef main():\n    return unit('in km')\n",
        "tests/test_other.py": "import pkg.tools\n\n\ndef test_other():\n    assert pkg.__name__ == 'pkg'\n",
    }
    project.write(files).commit()
    (victim := project.root.parent / "victim").touch()
    project.environment["PKG_VICTIM"] = str(victim)
    project.run("--mutate=pkg/tools.py")
    found, report = fix(project), project.last_report()

    assert touched(found.patch) == ["tests/test_tools.py"] and victim.exists() and not received
    for name in ("clipped", "initials", "unit", "old_name", "Counter.add", "Counter.total"):
        assert in_function(report, name, found.killed), name
    assert "pytest.raises(ValueError, match='The limit must be positive')" in found.patch
    assert "pytest.warns(DeprecationWarning, match='This name is deprecated')" in found.patch
    assert "['ada', 'bo']" in found.patch and "unit('in km')" in found.patch
    assert "writes files" in found.skipped["wipe"] and "wipe" not in found.patch
    apply_and_rerun(project, found, "--mutate=pkg/tools.py")


FUNCTIONS = """
    import torch


    def softplus(x):
        return (1 + x.exp()).log()


    def scaled(x, factor=0.5):
        if not x.is_floating_point():
            raise TypeError("Expected floats")
        return x * factor


    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return 3 * ctx.saved_tensors[0] ** 2 * grad
"""
CLASSES = """
    import pytest
    import torch

    import pkg.functions


    @pytest.fixture
    def device():
        return torch.device('cpu')


    class Base:
        def assert_close(self, actual, expected, rtol=1e-5, atol=1e-8):
            assert actual.shape == expected.shape
            assert torch.allclose(actual, expected, rtol=rtol, atol=atol)

        def test_output_values(self):
            assert pkg.functions.scaled is not None


    class TestSoftplus(Base):
        def test_shape(self, device):
            x = torch.tensor([0.5, -1.0], device=device)
            self.assert_close(pkg.functions.softplus(x) * 0, torch.zeros(2))


    class TestScaled(Base):
        def test_shape(self, device):
            x = torch.tensor([0.5, -1.0], device=device)
            self.assert_close(pkg.functions.scaled(x) * 0, torch.zeros(2))


    class TestCube(Base):
        def test_values(self, device):
            x = torch.tensor([0.5, -1.5], device=device)
            self.assert_close(pkg.functions.Cube.apply(x), x * x * x)
"""


def test_reasons_come_before_recorded_values_and_tests_join_their_classes(project, interpreter):
    project.python = interpreter("torch", "numpy")
    files = {"pkg/__init__.py": "", "pkg/functions.py": FUNCTIONS, "tests/test_functions.py": CLASSES}
    project.write({**files, "pyproject.toml": "[tool.black]\nline-length = 70\n"}).commit()
    project.run()
    found, report = fix(project, "--max-time=5m"), project.last_report()

    def names(function):
        return {
            each.test.removeprefix("tests/test_functions.py::") for each in remedies_for(report, function)
        }

    assert names("softplus") == {"TestSoftplus::test_matches_torch"}
    assert {"TestScaled::test_rejects_integer_x", "TestScaled::test_default_factor"} <= names("scaled")
    # The name goes on to describe the inputs, and those depend on which trial ends first.
    assert any(name.startswith("TestCube::test_apply_passes_gradcheck") for name in names("Cube.backward"))
    assert "TestScaled::test_output_values" not in names("scaled")
    (reference,) = remedies_for(report, "softplus")
    assert (
        reference.code.startswith("def test_matches_torch(self, device):")
        and "Recorded" not in reference.code
    )
    assert "pkg.functions.softplus(x)" in reference.code and "self.assert_close(" in reference.code
    added = re.findall(r"(?m)^\+(?!\+\+)(.*)", found.patch)
    assert max(map(len, added)) <= 70 and not [line for line in added if '"' in line or "import " in line]
    apply_and_rerun(project, found)


def test_an_unchecked_value_gets_one_assertion_in_the_manner_of_its_test(project):
    tests = """
        import random
        import unittest

        from pkg.core import area, jittered, workers


        class AreaTest(unittest.TestCase):
          def test_area(self):
            size = area(2, 3)
            self.assertIsNotNone(size)

          def test_jittered(self):
            random.seed(1)
            value = jittered(1.0)
            self.assertIsNotNone(value)

          def test_workers(self):
            count = workers()
            self.assertIsNotNone(count)
    """
    core = """
        import os
        import random


        def workers():
            return os.cpu_count() + 1


        def area(width, height):
            return width * height + 1


        def jittered(x):
            return x + random.random()
    """
    project.write({"pkg/__init__.py": "", "pkg/core.py": core, "tests/test_core.py": tests}).commit()
    project.run()
    found, report = fix(project), project.last_report()

    assert [(each.kind, each.code) for each in remedies_for(report, "area")] == [
        ("assertion", "    self.assertEqual(size, 7)\n")
    ]
    # The existing test would then hold only under its own seed.
    assert {each.kind for each in remedies_for(report, "jittered")} <= {"golden", "varied"}
    assert "pytest" not in found.patch and not remedies_for(report, "workers")
    apply_and_rerun(project, found)

"""How severe each finding is, and that needing an accelerator is none."""

import pytest

from mutascope.report.sections.findings import Finding

TEST = "def test_it(x):\n    assert core.f(x)\n"


@pytest.mark.parametrize(
    ("text", "rule", "severity"),
    [
        (f"@pytest.mark.skip('later')\n{TEST}", "always-skipped", "note"),
        (f"@pytest.mark.parametrize('x', [])\n{TEST}", "always-skipped", "warning"),
        ("def test_it(x):\n    return\n    assert x", "always-skipped", "warning"),
        (f"@pytest.mark.parametrize('x', [1, 1])\n{TEST}", "duplicate-test", "note"),
        (TEST + TEST.replace("test_it", "test_too"), "duplicate-test", "warning"),
        (TEST + TEST, "duplicate-test", "error"),
    ],
)
def test_a_rules_severity_depends_on_what_it_found(linter, text, rule, severity):
    assert [(each.rule, each.severity) for each in linter(text).findings("tests/test_a.py")] == [
        (rule, severity)
    ]


@pytest.mark.parametrize(
    "reason",
    [
        "test requires a GPU",
        "Needs at least 2 GPUs",
        "Skip if no TPU",
        "GPU-only",
        "Only runs on CUDA",
        "MPS is not available",
        "multi-GPU required",
    ],
)
def test_a_skip_for_lack_of_an_accelerator_is_no_finding(found, reason):
    assert found(f"@pytest.mark.skip({reason!r})\n{TEST}") == []
    assert found(f"def test_it():\n    pytest.skip({reason!r})") == []
    twice = f"@pytest.mark.skip({reason!r})\n@pytest.mark.skip('later')\n{TEST}"
    assert found(twice) == ["always-skipped test_it"]


@pytest.mark.parametrize(
    "reason",
    ["Broken on CUDA", "Needs a fix on GPU", "Fails only on MPS", "No GPU support yet", "No inputs"],
)
def test_a_skip_that_admits_to_a_fault_stays_a_finding(found, reason):
    assert found(f"@pytest.mark.skip({reason!r})\n{TEST}") == ["always-skipped test_it"]


@pytest.mark.parametrize(
    ("text", "is_asking"),
    [
        (f"@pytest.mark.skipif(not torch.xpu.is_available(), reason='')\n{TEST}", True),
        (f"mac = pytest.mark.skipif(not torch.mps.is_available(), reason='')\n@mac\n{TEST}", True),
        (f"pytestmark = pytest.mark.tpu\n{TEST}", True),
        (f"@core.require_torch_xla\n{TEST}", True),
        ("def test_it():\n    for n in range(torch.cuda.device_count()):\n        assert core.f(n)", True),
        (f"@pytest.mark.skipif(not core.has_outputs, reason='')\n{TEST}", False),
        (f"@pytest.mark.parametrize('x', ['cpu', 'cuda'])\n{TEST}", False),
    ],
)
def test_a_guard_shows_that_a_test_asks_for_an_accelerator(linter, text, is_asking):
    made = linter(text)
    assert made.asks_for_accelerator(made.test("tests/test_a.py", ("test_it",))) is is_asking


@pytest.mark.parametrize(
    ("message", "severity"),
    [
        ("AssertionError: Torch not compiled with CUDA enabled", "note"),
        ("RuntimeError: Found no NVIDIA driver on your system.", "note"),
        ("RuntimeError: No CUDA GPUs are available", "note"),
        ("RuntimeError: Expected all tensors to be on the same device, but found cuda:0 and cpu", "error"),
    ],
)
def test_a_red_test_is_only_a_note_if_it_lacks_an_accelerator(message, severity):
    assert Finding(rule="red", test="t", message=message).severity == severity


@pytest.mark.parametrize("body", ["pytest.xfail('Not supported')", "with does_not_raise():\n    core.f(1)"])
def test_a_test_that_says_why_it_has_no_assertion_is_no_warning(rules, body):
    assert rules(body) == []

"""`mutascope lint`."""

import json
import re
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from harness import ROOT
from mutascope.cli.commands.lint import lint as command
from mutascope.cli.main import main
from mutascope.lint import RULES, Linter
from mutascope.report.document import read_report
from mutascope.report.sections.findings import Finding
from mutascope.syntax.source import MAX_BYTES

SAMPLES = ROOT.parent / "shared/seeds"
IDLE = "def test_idle():\n    print('é')\n"
DROPS = "def test_drops(x):\n    x == 1\n"


@pytest.fixture
def lint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["lint", *arguments])

    return run


def places(result):
    return re.findall(r"^(\S+:\d+): (\S+) ", result.stdout, re.MULTILINE)


def test_a_finding_has_its_place_its_rule_its_test_and_its_line(lint):
    result = lint({"tests/test_a.py": DROPS})
    assert result.stdout.splitlines() == [
        "1 error:",
        "tests/test_a.py:2: discarded-check test_drops: The result of `x == 1` is dropped, "
        "so it checks nothing. Put `assert` before it.",
        "    x == 1",
    ]
    assert result.stderr.startswith("1 finding (1 error) in 1 test, ")


def test_findings_fail_only_on_request(lint):
    assert lint({"test_a.py": IDLE + DROPS}).exit_code == 0
    assert lint({}, "--fail").exit_code == 1
    assert lint({}, "--fail", "--rule", "cannot-fail").exit_code == 0
    assert places(lint({}, "--skip-rule", "no-assertion")) == [("test_a.py:4", "discarded-check")]


def skipped(name, reason):
    return f"@pytest.mark.skip({reason!r})\ndef test_{name}():\n    assert f({name!r})\n"


NOISY = "".join(
    [
        "import pytest\n",
        *(skipped(f"own_{number}", f"reason {number}") for number in range(10)),
        *(skipped(f"later_{number}", "later") for number in range(20)),
        *(f"def test_idle_{number}():\n    f({number})\n" for number in range(8)),
        *(f"def test_drops_{number}(x):\n    allclose = f({number})\n    x == 1\n" for number in range(7)),
    ]
)


def test_the_most_severe_come_first_and_only_errors_are_never_cut_short(lint):
    result = lint({"test_a.py": NOISY})
    rules = [rule for _, rule in places(result)]
    assert rules == ["discarded-check"] * 7 + ["no-assertion"] * 5 + ["always-skipped"] * 3
    assert re.findall(r"^\d+ \w+:$", result.stdout, re.MULTILINE) == ["7 errors:", "8 warnings:", "30 notes:"]
    assert re.findall(r"The same for (\d+) more", result.stdout) == ["3", "19"]
    assert result.stdout.endswith("And 8 more always-skipped notes, which --all lists.\n")
    assert result.stderr.startswith("45 findings (7 errors, 8 warnings, 30 notes) in 45 tests")
    everything = lint({}, "--all")
    assert len(places(everything)) == 45 and "The same" not in everything.stdout


@pytest.mark.parametrize(
    ("text", "codes"), [(DROPS, [1, 1, 1]), (IDLE, [0, 1, 1]), (skipped("a", "later"), [0, 0, 1])]
)
def test_a_severity_chooses_what_fails_and_what_is_left_out(lint, text, codes):
    files, severities = {"test_a.py": f"import pytest\n{text}"}, ("error", "warning", "note")
    assert [lint(files, "--fail-on", each).exit_code for each in severities] == codes
    assert [len(places(lint(files, "--severity", each))) for each in severities] == codes
    assert lint(files, "--fail").exit_code == 1


def test_every_format_has_each_finding_with_the_same_severity(lint, tmp_path):
    wanted = ["error"] * 7 + ["warning"] * 8 + ["note"] * 30
    printed = lint({"test_a.py": NOISY}, "--format", "json", "--report", "out.json").stdout
    assert printed == (tmp_path / "out.json").read_text()
    assert [each["severity"] for each in json.loads(printed)["mutascope"]["findings"]] == wanted
    [run] = json.loads(lint({}, "--format", "sarif").stdout)["runs"]
    assert [each["level"] for each in run["results"]] == wanted
    cases = ElementTree.fromstring(lint({}, "--format", "junit").stdout).iter("testcase")
    assert [case[0].get("message").partition(":")[0] for case in cases] == wanted
    counts = re.findall(r"\*\*(\d+ \w+)\*\* of", lint({}, "--format", "markdown").stdout)
    assert counts == ["7 errors", "8 warnings", "30 notes"]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["gone"], 2, "no file or folder gone"),
        (["--rule", "no-assert"], 2, "Did you mean 'no-assertion'?"),
        (["--rule", "no-assertion", "--skip-rule", "no-assertion"], 2, "leaves no rule"),
        (["notes.txt", "--report", "notes.txt"], 2, "--report would overwrite a file"),
        (["pkg"], 3, "Found no tests in pkg. A file that"),
        (["empty.py"], 3, "No function or class there"),
        (["broken.py"], 3, "broken.py cannot be read: line 1"),
    ],
)
def test_bad_input_is_named(lint, arguments, code, said):
    result = lint({"pkg/a.py": IDLE, "notes.txt": IDLE, "empty.py": "", "broken.py": "def ("}, *arguments)
    assert (result.exit_code, said in result.stderr) == (code, True)


def test_the_report_holds_only_findings(lint, tmp_path):
    lint({"pyproject.toml": "", "tests/test_a.py": IDLE}, "tests", "--report", "out.json")
    report = read_report(tmp_path / "out.json")
    assert (report.scope, report.files) == ({"only": "lint"}, {})
    assert [(each["test"], each["line"]) for each in report.findings] == [("tests/test_a.py::test_idle", 1)]


def test_nothing_is_run_or_written(lint, tmp_path):
    assert places(lint({"test_a.py": f"open('ran', 'w')\n{IDLE}"})) == [("test_a.py:2", "no-assertion")]
    assert [each.name for each in tmp_path.iterdir()] == ["test_a.py"]


@pytest.mark.parametrize("marker", ["p/setup.py", "elsewhere.txt"])
@pytest.mark.parametrize("path", ["p/tests/unit", "p/tests/unit/test_a.py"])
def test_helpers_come_from_the_enclosing_project(lint, marker, path):
    test = "from pkg.testing import go\ndef test_a(a):\n    print(a)\ndef test_b():\n    go()\n"
    files = {
        marker: "",
        "p/pkg/__init__.py": "",
        "p/pkg/testing.py": "def go():\n    assert f()",
        "p/tests/conftest.py": "import pytest\n@pytest.fixture\ndef a():\n    assert f()",
        "p/tests/unit/test_a.py": test + IDLE,
        "p/tests/test_other.py": IDLE,
    }
    assert places(lint(files, path)) == [("p/tests/unit/test_a.py:6", "no-assertion")]


def test_several_projects_share_a_report(lint, tmp_path):
    files = {f"{each}/{name}": IDLE for each in "ab" for name in ("setup.py", "test_a.py")}
    lint(files, "a", "b", "a/test_a.py", "--report", "out.json")
    found = json.loads((tmp_path / "out.json").read_text())["mutascope"]["findings"]
    assert [each["test"] for each in found] == ["a/test_a.py::test_idle", "b/test_a.py::test_idle"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pytest.ini",
            "[pytest]\npython_files = spec_*.py\npython_classes = *Spec\npython_functions = it_ should_",
        ),
        (
            "setup.cfg",
            "[tool:pytest]\npython_files =\n  spec_*.py\npython_classes = Sum\npython_functions = it_*",
        ),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]\npython_files = 'spec_*.py'\n"
            "python_classes = ['Sum']\npython_functions = 'it'",
        ),
    ],
)
def test_pytests_settings_say_what_a_test_is(lint, name, text):
    spec = f"class SumSpec:\n    def it_adds(self): f()\n{IDLE}"
    assert places(lint({name: text, "spec_a.py": spec, "test_a.py": IDLE})) == [
        ("spec_a.py:2", "no-assertion")
    ]


def test_folders_that_pytest_passes_over_are_read_only_when_named(lint):
    files = dict.fromkeys(("tests/test_a.py", "tests/build/test_a.py", "examples/test_a.py"), IDLE)
    assert places(lint(files | {"tox.ini": "[pytest]\ntestpaths = tests"})) == [
        ("tests/test_a.py:1", "no-assertion")
    ]
    assert len(places(lint({}, "examples", "tests/build"))) == 2


def test_broken_settings_are_named(lint):
    result = lint({"pyproject.toml": "[tool", "test_a.py": IDLE})
    assert (result.exit_code, "pyproject.toml" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "data",
    [
        f"\n\n{IDLE}".encode("utf-8-sig"),
        f"\n\n{IDLE}".replace("\n", "\r\n").encode(),
        f"\n\n{IDLE}".replace("\n", "\r").encode(),
        f"# coding: latin-1\n\n{IDLE}".encode("latin-1"),
        f"The file's title: tests/test_a.py\n\n{IDLE}".encode(),
        f"Our tests\nSaved on Monday, 5 May\n{IDLE}".encode(),
        f"Pasted:\n```python\n{IDLE}```\n".encode(),
    ],
)
def test_a_named_file_is_read_however_it_was_saved(lint, data):
    assert places(lint({"pasted.txt": data}, "pasted.txt")) == [("pasted.txt:3", "no-assertion")]


def test_a_file_that_cannot_be_read_is_named_and_the_rest_goes_on(lint, tmp_path):
    (tmp_path / "test_link.py").symlink_to("gone")
    files = {
        "test_a.py": IDLE,
        "test_broken.py": "import a\ndef test_b(:\n",
        "test_large.py": "#" * (MAX_BYTES + 1),
        "test_latin.py": f"\n\n{IDLE}".encode("latin-1"),
        "test_wide.py": IDLE.encode("utf-16"),
        "test_wide_le.py": IDLE.encode("utf-16-le"),
    }
    result = lint(files)
    assert (result.exit_code, places(result)) == (0, [("test_a.py:1", "no-assertion")])
    assert result.stderr.splitlines()[:-1] == [
        "Skipped test_broken.py: line 2: invalid syntax",
        "Skipped test_large.py: it is larger than 2 MiB",
        "Skipped test_latin.py: line 4 is not UTF-8 text; save it as UTF-8",
        "Skipped test_wide.py: it holds NUL bytes, as UTF-16 does, and Python cannot import that",
        "Skipped test_wide_le.py: it holds NUL bytes, as UTF-16 does, and Python cannot import that",
        "Skipped test_link.py: it is not a plain file",
    ]


def test_source_cannot_steer_the_terminal(lint):
    assert "def test_a(): f()  # \\x1b[2J" in lint({"test_a.py": "def test_a(): f()  # \x1b[2J"}).stdout


def test_a_line_that_tests_share_is_shown_once(lint):
    result = lint({"test_a.py": f"import pytest\npytestmark = pytest.mark.skip\n{IDLE}{DROPS}"})
    assert result.stdout.count("\n") == 3
    assert "always-skipped test_idle and 1 more: " in result.stdout


@pytest.mark.parametrize(
    ("comment", "is_silent"),
    [
        ("# mutascope: ignore", True),
        ("# noqa  # mutascope: ignore[flaky, discarded-check] as agreed", True),
        ("# mutascope: ignore[flaky]", False),
        ("# mutascope: ignored", False),
    ],
)
@pytest.mark.parametrize("text", ["def test_a(x):  {}\n    x == 1", "def test_a(x):\n    x == 1  {}"])
def test_a_comment_silences_a_finding(lint, text, comment, is_silent):
    assert (not places(lint({"test_a.py": text.format(comment)}))) is is_silent


def test_a_comment_silences_a_finding_from_a_run():
    linter = Linter({"test_a.py": b"def test_a(\n    x,\n):  # mutascope: ignore[flaky]\n    assert x"})
    assert linter.is_silenced(Finding(rule="flaky", test="test_a.py::test_a[a::b]"))
    assert not linter.is_silenced(Finding(rule="red", test="test_a.py::test_a"))
    assert not linter.is_silenced(Finding(rule="flaky", test="test_b.py::test_a"))


def test_the_manual_lists_every_rule_and_flag():
    listed = re.findall(r"^\| `([\w-]+)", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)
    flags = {name for option in command.params for name in option.opts if name.startswith("--")}
    assert {*RULES, *flags} <= set(listed)


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the public samples")
def test_a_mindspore_test_is_read_without_mindspore(lint):
    (path,) = SAMPLES.glob("004_*")
    assert "no-assertion test_linear: " in lint({}, str(path)).stdout

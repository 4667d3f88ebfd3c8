import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mutascope.cli.commands.run import run
from mutascope.errors import BadInput
from mutascope.settings import load_settings, without_upload_keys

NAMES = [option.name for option in run.params if option.name != "path"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "header"), [("mutascope.toml", ""), ("pyproject.toml", "[tool.mutascope]\r\n")]
)
def test_file_reads_the_same_however_it_is_saved(tmp_path, encoding, name, header):
    text = f'{header}mutate = ["größe.py"]\r\nmax-time = "2m"\r\nmax-memory = "1.5G"\r\nshard = "2/4"\r\n'
    (tmp_path / name).write_bytes(text.encode(encoding))
    found = load_settings(tmp_path, {})
    assert (found.mutate, found.max_time, found.max_memory, found.shard) == (
        ("größe.py",),
        120,
        1.5 * 2**30,
        (2, 4),
    )


GATE = "fail-under = 90\n"


@pytest.mark.parametrize(
    "heading",
    [
        *("tool.Mutascope", "tool.MUTASCOPE", "tool.mutascop", "tool.mutoscope", "tool.muta-scope"),
        *("tool.pytest-mutascope", "mutascope", "tools.mutascope", "Tool.mutascope", "tol.mutascope"),
        *('"tool.mutascope"', "tool-mutascope", "project.mutascope", "tool.pytest.ini_options.mutascope"),
    ],
)
@pytest.mark.parametrize("name", ["pyproject.toml", "mutascope.toml"])
@pytest.mark.parametrize("right", ["", "[tool.mutascope]\njobs = 1\n"])
def test_misspelt_or_misplaced_table_is_refused(tmp_path, name, heading, right):
    (tmp_path / name).write_text(f"{right}[{heading}]\n{GATE}")
    with pytest.raises(BadInput) as caught:
        load_settings(tmp_path, {})
    assert f"{name}: the table [{heading}] would be ignored" in str(caught.value)


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"pyproject.toml": "[tool.ruff]\ntool.mutascope.jobs = 1"}, "[tool.ruff.tool.mutascope]"),
        ({"pyproject.toml": "[[mutascope]]\njobs = 1"}, "[mutascope]"),
        ({"pyproject.toml": GATE + "[project]"}, "'fail-under' is outside"),
        ({"pyproject.toml": "[tool]\n" + GATE}, "'fail-under' is outside"),
        ({"mutascope.toml": "[tool]\njobs = 1"}, "'jobs' is outside"),
        ({"mutascope.toml": "[tool.golden.a]\ndata = 'a'"}, "'golden' is outside"),
        ({"mutascope.toml": "jobs = 1\n[tool.mutascope]\n" + GATE}, "'jobs' is outside"),
        (
            {"pyproject.toml": "[tool.mutascope]", ".mutascope.toml": "# Ours\n" + GATE},
            ".mutascope.toml holds",
        ),
        *(
            ({name: GATE}, f"{name} holds")
            for name in ("mutascop.toml", "mutascope.tml", "mutascope.toml.txt", ".mutascoperc")
        ),
        ({"mutascope.yaml": "---\nfail_under: 90"}, "mutascope.yaml holds"),
        ({"mutascope.json": '{\n  "fail-under": 90\n}'}, "mutascope.json holds"),
        ({"mutascope.ini": "[mutascope]\nmode = cold"}, "mutascope.ini holds"),
        ({"pyprojet.toml": "[tool.mutascope]\n" + GATE}, "pyprojet.toml holds"),
        ({"setup.cfg": "[metadata]\nname = a\n[tool:mutascope]\n" + GATE}, "setup.cfg holds"),
        ({"tox.ini": "[mutascope]\n" + GATE}, "tox.ini holds"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(tmp_path, files, named):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match="would be ignored") as caught:
        load_settings(tmp_path, {})
    assert named in str(caught.value)


def test_own_file_overrules_pyproject(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.mutascope]\n" + GATE)
    (tmp_path / "mutascope.toml").write_text("jobs = 1")
    assert load_settings(tmp_path, {}).fail_under is None


def test_file_in_capitals_is_read_or_refused(tmp_path):
    (tmp_path / "Mutascope.TOML").write_text(GATE)
    if (tmp_path / "mutascope.toml").exists():  # the file system ignores case
        assert load_settings(tmp_path, {}).fail_under == 90
    else:
        with pytest.raises(BadInput, match=r"Mutascope\.TOML holds settings"):
            load_settings(tmp_path, {})


def test_broken_link_to_the_settings_is_refused(tmp_path):
    (tmp_path / "mutascope.toml").symlink_to("moved.toml")
    with pytest.raises(BadInput, match=r"Cannot read .*mutascope\.toml"):
        load_settings(tmp_path, {})


def test_other_uses_of_our_name_are_left_alone(tmp_path):
    others = """
        [project.entry-points."mutascope.commands"]
        mine = "a:b"
        [dependency-groups]
        mutascope = ["mutascope", {include-group = "test"}]
        [tool.poetry.dependencies]
        mutascope = {version = "*", python = ">=3.11"}
        [tool.hatch.envs.mutascope]
        python = "3.12"
        [tool.mutmut]
        [tool.modelscope]
        [tool.pylint]
        fail-under = 9
        """
    files = {
        "pyproject.toml": f"{others}\n[tool.mutascope]\n{GATE}",
        "tox.ini": "[testenv:mutascope]\ncommands = mutascope run",
        "mutascope.json": '{"schemaVersion": "2",\n"mode": "warm"}',
        "mutascope.yml": "name: Mutants\njobs:\n  run: {}",
        "mutascope.toml.bak": "jobs = 1",
        "mutascope-triage.json": "{}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / ".mutascope").mkdir()
    assert load_settings(tmp_path, {}).fail_under == 90


def test_flag_replaces_the_files_value(tmp_path):
    (tmp_path / "mutascope.toml").write_text('jobs = 3\nfail-under = 60\npython = "env/bin/python"')
    found = load_settings(tmp_path, {"fail_under": 0, "jobs": None})
    assert (found.jobs, found.fail_under, found.python) == (3, 0, str(tmp_path / "env/bin/python"))


def test_every_flag_is_a_setting(tmp_path):
    assert set(NAMES) == set(vars(load_settings(tmp_path, {}))) - {
        "project",
        "pytest_args",
        *("gpu", "setup", "lock_files", "golden", "optim"),
        *("overruled", "is_as_in_tree"),
    }


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.sampled_from([*NAMES, "pytest_args"]),
    st.recursive(
        st.booleans() | st.integers() | st.text("a1/ .'s-\0"), lambda inner: st.lists(inner, max_size=2)
    ),
)
def test_any_value_is_taken_or_refused_by_name(tmp_path, name, value):
    key = "project" if name == "project_name" else name.replace("_", "-")
    (tmp_path / "mutascope.toml").write_text(f"{key} = {json.dumps(value)}")
    try:
        assert getattr(load_settings(tmp_path, {}), name) is not None
    except BadInput as error:
        assert key in str(error)


def test_only_the_destination_is_dropped_from_a_file_that_is_compared():
    plain = b"[project]\nname = 'a'\n[tool.pytest]\nurl = 'x'\n"
    sent = plain + b"[tool.mutascope]\nupload = true\nurl = 'x'\nproject = 'a'\n"
    assert without_upload_keys(sent) == without_upload_keys(plain)
    changed = [plain, sent + b"seed = 1", sent.replace(b"name", b"version"), plain.replace(b"x", b"y"), b"["]
    assert len(set(map(without_upload_keys, changed))) == len(changed)


def test_operators_and_diagnosis_are_set_in_the_file(tmp_path):
    text = 'operator = ["ml, index"]\nskip-operator = "data"\nmatrix = true\nno-diagnosis = true'
    (tmp_path / "mutascope.toml").write_text(text)
    found = load_settings(tmp_path, {})
    assert (found.operator, found.skip_operator) == (("ml", "index"), ("data",))
    assert found.matrix and found.no_diagnosis


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("check-helper = 'need(x)'", "check-helper: expected one function's name"),
        ("check-helper = 'need, want'", "one function's name"),
        ("check-helper = 'need:0'", "a position from 1"),
        ("check-helpers = 'need'", "Did you mean 'check-helper'"),
        ("logging-helper = '*.*'", "would match every call"),
        ("logging-helper = 'say:1'", "cannot name an argument"),
        ("ignore-pattern = 'print('", "ignore-pattern: 'print(' is not a regular expression"),
        ("ignore-pattern = 'debug|'", "would match every line"),
        ('ignore-pattern = "\\bdebug"', "single quotes"),
    ],
)
def test_a_bad_helper_or_pattern_is_refused(tmp_path, line, told):
    (tmp_path / "mutascope.toml").write_text(line)
    with pytest.raises(BadInput) as raised:
        load_settings(tmp_path, {})
    assert told in str(raised.value)

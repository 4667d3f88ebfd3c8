import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mutascope.cli.run import run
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


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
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

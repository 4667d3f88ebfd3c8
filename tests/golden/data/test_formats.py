import io
import json
import math
import os
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from mutascope.errors import BadInput
from mutascope.golden import compare
from mutascope.golden import safetensors as ours
from mutascope.golden.data.cases import read_cases
from mutascope.golden.data.python_format import read_python

CASES = [{"x": [1.0, -2], "expected_y": 0.8433}, {"x": [0.001, 4 / 3], "expected_y": math.nan}]
THIRDS = repr(4 / 3)
TEXTS = {
    "a.py": '''"""Doc."""
import math
THIRD = 1.0 / 3  # note
data = [
    {"x": [1.0, -2], "expected_y": 0.8433},
    dict(x=[1e-3, 4 * THIRD], expected_y=float("nan")),
]
''',
    "a.json": json.dumps({"data": CASES}, indent=1),
    "data.jsonl": "\n".join(map(json.dumps, CASES)) + "\n\n",
    "a.yaml": "data:\n- &one {x: [1.0, -2], expected_y: 0.8433}\n"
    f"- <<: *one\n  x: [1e-3, {THIRDS}]\n  expected_y: .nan\n",
    "a.toml": "[[data]]\nx = [1.0, -2]\nexpected_y = 0.8433\n"
    f"[[data]]\nx = [1e-3, {THIRDS}]\nexpected_y = nan\n",
}
TEXTS |= {"python.txt": TEXTS["a.py"], "json.txt": TEXTS["a.json"]}


def read(tmp_path, name, content, chosen=None):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_cases(path, chosen)


@pytest.mark.parametrize("name", TEXTS)
def test_each_text_format_reads_alike_however_it_was_saved(tmp_path, name):
    text = TEXTS[name]
    for content in (
        text,
        f"\ufeff{text}",
        text.replace("\n", "\r\n").encode("utf-16"),
        f"golden_data.py\n\n{text}",
    ):
        cases = read(tmp_path, name, content)
        assert [case.name for case in cases] == ["data[0]", "data[1]"]
        assert compare(CASES, [case.fields for case in cases], rtol=0, atol=0)
        assert compare(cases[0].fields["expected_y"], 0.843274).status == "warned"


def saved(save, value):
    save(buffer := io.BytesIO(), value)
    return buffer.getvalue()


def test_binary_formats_keep_their_dtypes(tmp_path):
    case = {"x": torch.ones(2).half(), "expected_state": {"step": torch.tensor(3)}}
    flat = {"data/0/x": case["x"], "data/0/expected_state/step": torch.tensor(3)}
    for name, content in {
        "a.pt": saved(lambda file, value: torch.save(value, file), {"data": [case]}),
        "a.npz": saved(lambda file, value: np.savez_compressed(file, **value), flat),
        "a.safetensors": safetensors.torch.save(flat, {"made": "here"}),
        "data.safetensors": safetensors.torch.save({"x": case["x"], "expected_state.step": torch.tensor(3)}),
    }.items():
        (found,) = read(tmp_path, name, content)
        assert found.name == "data[0]" and compare(case, found.fields)
        assert not compare(case | {"x": torch.ones(2)}, found.fields)
        with pytest.raises(BadInput, match=name):
            read(tmp_path, name, content[:-9])


def test_the_safetensors_library_reads_what_we_write():
    arrays = {
        "a": torch.arange(3).bool(),
        "b": torch.randn(3, 2).T.bfloat16(),
        "c": torch.ones(0, 2),
        "d": torch.tensor(2),
    }
    assert compare(arrays, safetensors.torch.load(ours.dumps(arrays)), strict=True, rtol=0, atol=0)


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("ran",)


LAUGHS = "".join(f"a{n + 1} = [a{n}] * 10\n" for n in range(9))
YAML_LAUGHS = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.py", "a = 1\nimport os\nos.mkdir('ran')", "line 2: `import os` is code"),
        ("a.py", "__import__('os').mkdir('ran')\na = [{'expected': 1}]", "line 1: `__import__"),
        ("a.py", "a = [\n{'expected': [n for n in (1, 2)]}]", "line 2: `[n for"),
        ("a.py", "a = [{\n'expected': b}]", "line 2: b is not defined"),
        ("a.py", "a = 1\nb = 9 ** 9 ** 9", "line 2: the number is too large"),
        ("a.py", "\na = 1e999", "line 2: the number is too large"),
        ("a.py", "a = 1e200 * 1e200", "line 1: the number is too large"),
        ("a.py", "a = 1 / 0", "line 1: division by zero"),
        ("a.py", "a = [0] * 10**10", "line 1: it makes more than"),
        ("a.py", "a = 'x' * 10**10", "line 1: arithmetic is for numbers"),
        ("a.py", "a0 = [0]\n" + LAUGHS, "line 8: it holds more than"),
        ("a.py", "\na = " + "[" * 5000 + "]" * 5000, "line 2: it is nested"),
        ("a.py", "\na = " + "[" * 99 + "]" * 99, "line 2: it is nested"),
        ("a.py", "\na = " + "-" * 50000 + "1", "line 2: it is nested"),
        ("a.py", "a = [{'expected': 1,\n 'expected': 2}]", "line 1: the key 'expected' is there twice"),
        ("a.py", "a = [{'expected': 1},\n{'expect': 1}]", "line 2: a[1] has no key `expected`"),
        ("a.py", "a = b = [{'expected': 1}]", "has several sets: a, b"),
        ("a.py", "a = [{'x': 1, 'expected': 1}]\nb = [{'x': 1, 'expect': 1}]", "has several sets: a, b"),
        ("a.json", '{"a": [{"expected": 1}], "b": {"expected": 1}}', "has several sets: a, b"),
        ("a.py", "raise SystemExit\na = [{'expected': 1}]", "line 1: `raise SystemExit` is code"),
        ("a.py", "a = [{'expected': 1, None: 0, None: 0}]", "the key None is there twice"),
        ("a.py", "a = {(((1,) * 999,) * 999,) * 999: 1}", "line 1: a key is"),
        ("a.py", "a = 10**400", "line 1: the number is too large"),
        ("a.json", '[{"expected": 1},\n{"x": {}}]', "line 2: a[1] has no key"),
        ("a.json", "[\n" + "9" * 400 + "]", "line 2: the number is too large"),
        ("a.yaml", "a: 1\nb: !!bool maybe", "line 2: the value does not fit"),
        ("a.py", "a = []", "has no list of cases"),
        ("a.json", '[{"expected":\n1e999}]', "line 2: the number is too large"),
        ("a.json", "\n" + "[" * 99999, "line 2: it is nested"),
        ("a.jsonl", '{"expected": 1}\n{"expected": }', "line 2: it is not JSON"),
        ("a.json", " ", "it is empty"),
        ("a.toml", "a = 1\nb = ", "line 2: it is not TOML"),
        ("a.toml", "a = 1\nb = 1e999", "line 2: the number is too large"),
        ("a.yaml", "a: 1\nb: !!python/object/apply:os.mkdir [ran]", "line 2: YAML tags that run code"),
        ("a.yaml", "a0: &a0 [0]\n" + YAML_LAUGHS, "it holds more than"),
        ("a.yaml", "a: &a\n  b: *a", "line 1: it is not YAML"),
        ("a.yaml", "a:\n" + "- " * 5000 + "1", "line 2: it is nested"),
        ("a.pkl", pickle.dumps(Bomb(), 0), "pickle"),
        ("a.json", pickle.dumps(Bomb()), "pickle"),
        (
            "a.pt",
            saved(lambda file, value: torch.save(value, file), Bomb()),
            "pickle that holds more than weights",
        ),
        ("a.npz", saved(lambda file, value: np.savez(file, expected=value), np.array([Bomb()])), "pickle"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_bad_data_is_named_and_never_run(tmp_path, monkeypatch, name, content, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput) as caught:
        read(tmp_path, name, content)
    assert str(caught.value).startswith(str(tmp_path / name)) and message in str(caught.value)
    assert not os.path.exists("ran")


ONE, TWO = "{'x': 1, 'expected': 2}", "{'x': 2, 'expected': 4}"


def with_member_twice():
    data = io.BytesIO(saved(lambda file, value: np.savez(file, expected=value), 1))
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr("expected", saved(np.save, 2))
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.py", f"a = [{ONE}]\n\n# more\na = [{TWO}]", "line 4: a is assigned twice"),
        ("a.py", f"a: list = [{ONE}]\nb = a = [{TWO}]", "line 2: a is assigned twice"),
        ("a.py", f"a = [{ONE}]\na = []", "line 2: a is assigned twice"),
        ("a.py", f"a = [{ONE}]\n_old = a\na = [{TWO}]", "line 3: a is assigned twice"),
        ("a.py", f"first = {ONE}\nfirst = {TWO}", "line 2: first is assigned twice"),
        ("a.py", f"_one = {ONE}\n_one = {TWO}\na = [_one]", "line 2: _one is assigned twice"),
        ("a.py", "x = 1\nexpected = 2 * x\nx = 2\nexpected = 2 * x", "line 4: expected is assigned twice"),
        ("a.py", f"a = {{'n': {ONE}}}\na = {{**a, 'n': {TWO}}}", "line 2: the key 'n' is there twice"),
        ("a.py", f"_a = {{'s': [{ONE}]}}\nb = {{'s': [{TWO}], **_a}}", "line 2: the key 's' is there twice"),
        ("a.py", f"a = [{ONE}]\nb = [{TWO}],", "has several sets: a, b"),
        ("a.yaml", f"_a: &a\n  n: {ONE}\nb:\n  <<: *a\n  n: {TWO}", "line 4: the key 'n' is there twice"),
        ("a.yaml", f"b:\n  <<: [{{n: {ONE}}}, {{n: {TWO}}}]", "line 2: the key 'n' is there twice"),
        ("a.yaml", f"1: {ONE}\n'1': {TWO}", "the key '1' is there twice"),
        ("a.yaml", f"a: [{ONE}]\nmore:\n  b: [{TWO}]", "has several sets: a, more"),
        ("a.toml", "x = 1\nexpected = 2\n[[a]]\nx = 2\nexpected = 2", "a case is at the top level"),
        ("a.npz", with_member_twice(), "the key 'expected' is there twice"),
        ("a.npz", saved(lambda file, value: np.savez(file, expected=value), 1) * 2, "several archives"),
        ("a.pt", saved(lambda file, value: torch.save(value, file), {"expected": 1}) * 2, "several archives"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_no_case_is_dropped_without_a_word(tmp_path, name, content, message):
    with pytest.raises(BadInput) as caught:
        read(tmp_path, name, content)
    assert str(caught.value).startswith(str(tmp_path / name)) and message in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        f"a = [{ONE}]\na = a + [{TWO}]",
        f"a = {{'m': {ONE}}}\na = {{**a, 'n': {TWO}}}",
        f"_case = {ONE}\na = [_case]\n_case = {TWO}\na = a + [_case]",
        "x = 1\nexpected = 2\na = [dict(x=x, expected=expected), dict(x=2, expected=4)]",
        "x = 1\n_one = dict(x=x, expected=2)\nx = 2\na = [_one, {**_one, 'x': x, 'expected': 4}]",
    ],
)
def test_a_name_that_has_served_may_be_used_again(tmp_path, content):
    found = [case.fields for case in read(tmp_path, "a.py", content)]
    assert found == [{"x": 1, "expected": 2}, {"x": 2, "expected": 4}]


def test_an_unknown_set_gets_a_suggestion(tmp_path):
    with pytest.raises(BadInput, match="has no set 'dato'. Did you mean 'data'"):  # noqa: RUF043
        read(tmp_path, "a.py", TEXTS["a.py"], "dato")


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2) | st.integers(), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(PLAIN)
def test_any_literal_reads_back(value):
    assert compare(
        [value],
        read_python(f"from math import inf, nan\nvalue = [{value!r}]")["value"],
        strict=True,
        rtol=0,
        atol=0,
    )


@given(st.sampled_from(list(TEXTS)), st.integers(0, 200), st.text("[]{}():,-*&!'\"\\\n\0 .e9=#<", max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, place, junk):
    try:
        assert read(
            tmp_path_factory.mktemp("data"), name, TEXTS[name][:place] + junk + TEXTS[name][place + 1 :]
        )
    except BadInput as error:
        assert name in str(error)

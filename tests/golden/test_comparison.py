import collections
import dataclasses
import json
import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from mutascope.errors import BadInput
from mutascope.golden import assert_matches, compare
from mutascope.golden.dtypes import WrittenFloat
from mutascope.golden.fixtures import storage
from mutascope.golden.values import Unsupported, freeze

Pair = collections.namedtuple("Pair", "a b")
NAN, INF = math.nan, math.inf


@dataclasses.dataclass
class State:
    step: int
    exp_avg: object


def stored(tmp_path, value):
    storage.save(path := tmp_path / "value.json", freeze(value))
    return storage.load(path)


def with_outlier():
    values = torch.zeros(2000)
    values[1000] = 99
    return values


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        (torch.zeros(2000), with_outlier(), "[1000]: expected 0.0, got 99.0"),
        (torch.tensor(0.1), torch.tensor(0.10004), "expected 0.1, got 0.10004"),
        (torch.tensor(1.0), torch.tensor(1 + 2e-7), ""),
        (torch.ones(3), torch.ones(3).half(), "got a float16 tensor"),
        (torch.tensor([NAN, INF]), torch.tensor([NAN, INF]), ""),
        (torch.ones(300).bfloat16(), torch.ones(300, requires_grad=True).bfloat16(), ""),
        ({"a": [(torch.ones(1), "x")]}, {"a": [(torch.zeros(1), "x")]}, "a[0][0][0]: expected 1.0"),
    ],
    ids=["outlier", "fifth digit", "last bit", "dtype", "nan", "bfloat16", "nested"],
)
def test_what_snapshot_tools_get_wrong(tmp_path, expected, actual, message):
    outcome = compare(stored(tmp_path, expected), actual, strict=True)
    assert bool(outcome) == (not message) and message in outcome.message


def test_a_failure_says_where_and_how_far():
    expected = {"state": State(3, torch.ones(40, 50))}
    actual = {"state": State(3, torch.ones(40, 50))}
    actual["state"].exp_avg[3, 1], actual["state"].exp_avg[39, 49] = 1 + 2**-10, 1.0001
    outcome = compare(expected, actual)
    assert outcome.message == (
        "state.exp_avg[3, 1]: expected 1.0, got 1.0009766: off by 0.000977 absolute, 0.000977 relative, "
        "86 times the tolerance (float32, rtol 1.3e-06, atol 1e-05). 2 of 2,000 elements differ."
    )
    value = outcome.as_json()["values"][1]
    assert (value["index"], value["count"], value["ulp"]) == ([3, 1], 2, 8192)
    assert [(y, x) for y, row in enumerate(value["heat"]) for x, cell in enumerate(row) if cell] == [
        (1, 1),
        (15, 31),
    ]
    assert compare(1.0, 1.05, rtol=0, atol=0.1).used == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ([1.0, 1.0], torch.tensor(1.0)),
        (1.0, torch.ones(1)),
        ([[1.0, 1.0]], torch.ones(2)),
        (torch.ones(2, 1), torch.ones(2, 2)),
        ([], torch.ones(1)),
        (torch.ones(1), torch.ones(0)),
        (2.5, torch.tensor(2)),
        (2**60, torch.tensor(2**60 + 1)),
        (torch.full((99,), 2**60), torch.full((99,), 2**60 + 1)),
        (torch.ones(2, dtype=torch.int64), torch.ones(2)),
        (np.ones(2), torch.ones(2)),
        (torch.eye(2), torch.eye(2).to_sparse()),
        (torch.eye(2).to_sparse(), torch.eye(2).flip(0).to_sparse()),
        (torch.full((99,), INF), torch.full((99,), -INF)),
        (torch.full((99,), INF), torch.full((99,), 1e38)),
        (torch.ones(99), torch.full((99,), NAN)),
        (NAN, 1.0),
        (np.full(99, 1j), np.full(99, -1j)),
        ({"a": 1}, {"a": 1, "b": 2}),
        ({"a": 1, "b": 2}, {"a": 1}),
        ([1, "a"], [1, "a", 2]),
        (np.array(3), np.float64(3)),
        (np.float32(1.5), np.float64(1.5)),
        (np.array([1, 2]), [1.0, 2.0]),
        ([10**9, 0.5], [10**9 + 1, 0.5]),
        (100000.6, 100000.5),
        ([{"w": 1}], {"0.w": 1, "0.b": 1}),
        ("None", None),
        ("1", 1),
        (Pair(1, 2), collections.namedtuple("Pair", "b a")(1, 2)),
    ],
)
def test_these_differ(expected, actual):
    outcome = compare(expected, actual)
    assert outcome.status == "failed" and outcome.message and json.dumps(outcome.as_json(), allow_nan=False)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ([[1.0, 0], [0, 1]], torch.eye(2).to_sparse()),
        ([[1, 2], [3, 4]], (torch.tensor([1, 2]), np.array([3.0, 4.0]))),
        (1 / 3, torch.tensor(1 / 3).bfloat16()),
        (10 / 3, torch.tensor(10 / 3 + 5e-6).item()),
        ([], torch.ones(0)),
        (np.ones(99, "float32"), torch.ones(99)),
        ({"0": {"step": 1, "exp_avg": [2]}}, {0: State(1, torch.tensor([2.0]))}),
        ([{"fc": {"w": 1}}, {"w": 2}], {"0.fc.w": 1, "1.w": 2}),
        ({0: 1}, {"0": 1}),
        ({"a": 1, "b": 2}, Pair(1, 2)),
        (torch.full((99,), 1j), torch.full((99,), -1j).conj()),
    ],
)
def test_these_match_unless_strict(expected, actual):
    assert assert_matches(expected, actual).status == "passed"
    assert isinstance(expected, float | torch.Tensor) or not compare(expected, actual, strict=True)


def test_a_sparse_tensor_is_never_made_dense():
    def huge(value):
        return torch.sparse_coo_tensor(
            [[5, 10**8], [7, 9]], [1.0, value], (10**9, 10**9), check_invariants=True
        )

    assert compare(huge(2.0), huge(2.0)) and compare(huge(2.0), huge(3.0)).message.startswith(
        "[100000000, 9]: "
    )


@pytest.mark.parametrize(
    ("text", "actual", "status"),
    [
        ("0.8433", 0.843274, "warned"),
        ("-8.433e-1", -0.843274, "warned"),
        ("0.5000", 0.50004, "warned"),
        ("0.8433", 0.84324, "failed"),
        ("0.843", 0.843274, "failed"),
        ("0.0843", 0.0843274, "failed"),
        ("1234.0", 1234.04, "failed"),
        ("0.8165", 0.816497, "passed"),
    ],
)
def test_a_value_may_agree_only_to_its_digits(text, actual, status):
    assert compare([WrittenFloat(text)], torch.tensor([actual])).status == status


def test_a_rounded_value_hides_no_failure_beside_it():
    outcome = compare([WrittenFloat("0.8433"), 0.0], torch.tensor([0.843274, 2e-5]))
    assert outcome.message.startswith("[1]: ") and not outcome


def test_rules_apply_by_key_and_dtype_and_leave_counters_exact():
    expected = {"grad": {"w": 1.0}, "gradient": 1.0, "half": torch.ones(()).half(), "step": 1000}
    actual = {"grad": {"w": 1.05}, "gradient": 1.05, "half": torch.tensor(1.05).half(), "step": 1001}

    def failing(**options):
        return [
            each.path for each in compare(expected, actual, **options).differences if each.status == "failed"
        ]

    assert failing(rtol=0.1) == ["step"]
    assert failing(tolerances=[{"key": "grad", "atol": 0.1}, {"dtype": "float16", "rtol": 0.1}]) == [
        "gradient",
        "step",
    ]
    assert failing(rtol=0.1, tolerances=[{"key": "*.w", "rtol": 0}, {"key": "step", "atol": 1}]) == ["grad.w"]
    for wrong in (
        {"atol": -1},
        {"rtol": NAN},
        {"tolerances": [{"keys": "a", "atol": 1}]},
        {"tolerances": {"a": 1}},
    ):
        with pytest.raises(BadInput):
            failing(**wrong)


def test_what_cannot_be_compared_is_named():
    (loop := []).append(loop)
    for value, message in ({"net": torch.nn.ReLU()}, "net is a ReLU.*state_dict"), (loop, "holds itself"):
        with pytest.raises(Unsupported, match=message):
            compare(1, value)


FLOATS = st.floats(width=32) | st.sampled_from([0.0, 1.0, 1 + 2**-16, 1 + 2**-17, 2**-17])


@given(
    st.lists(st.tuples(FLOATS, FLOATS), min_size=17, max_size=40),
    st.sampled_from([0, 2**-16]),
    st.sampled_from([0, 2**-17]),
)
def test_every_kernel_agrees_with_torch(pairs, rtol, atol):
    expected, actual = torch.tensor(pairs).T
    is_close = torch.isclose(actual.double(), expected.double(), rtol, atol, equal_nan=True)
    # Tensors are compared in float32 and lists in float64. Skip inputs where that changes torch's answer.
    assume(is_close.equal(torch.isclose(actual, expected, rtol, atol, equal_nan=True)))
    count = int((~is_close).sum())
    for convert in torch.clone, torch.Tensor.numpy, torch.Tensor.tolist:
        assert compare(convert(expected), convert(actual), rtol=rtol, atol=atol).differences[0].count == count


def tensors(dtype, size, layout):
    dense = (torch.randn(size, 2, generator=torch.Generator().manual_seed(size)) * 50).to(dtype)
    return (
        dense.numpy()
        if layout == "numpy" and dtype != torch.bfloat16
        else dense.to_sparse()
        if layout == "sparse"
        else dense.T
    )


DTYPES = [torch.bool, torch.uint8, torch.int64, torch.half, torch.bfloat16, torch.float, torch.double]
DTYPES += [torch.complex64, torch.complex128]
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.complex_numbers() | st.text(max_size=3)
LEAVES |= st.builds(
    tensors,
    st.sampled_from(DTYPES),
    st.sampled_from([0, 1, 3, 200]),
    st.sampled_from(["", "numpy", "sparse"]),
)
KEYS = st.sampled_from(["a", "$", "0", 0, "'", "a b", None, (1, "x")])
VALUES = st.recursive(
    LEAVES | st.sampled_from([torch.float16, b"\0", {1, "a"}, np.float32(0.1), torch.tensor(NAN)]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(KEYS, inner, max_size=3)
        | st.builds(Pair, inner, inner)
        | st.builds(State, st.integers(), inner)
    ),
    max_leaves=6,
)


@given(VALUES)
def test_a_stored_value_is_exactly_what_was_recorded(tmp_path_factory, value):
    outcome = compare(stored(tmp_path_factory.mktemp("stored"), value), value, strict=True, rtol=0, atol=0)
    assert outcome.status == "passed", outcome.message


@pytest.mark.parametrize(
    ("actual", "allowed", "size"),
    [
        (1 + 2**-50, 0, "relative, 4 rounding steps (ULP) ("),
        (3.0, 0, "2 relative ("),
        (3.0, 1e-3, "relative, 2,000 times the tolerance ("),
        (3.0, 1e-12, "relative, over a million times the tolerance ("),
    ],
)
def test_only_an_error_near_rounding_is_counted_in_ulps(actual, allowed, size):
    assert size in compare(1.0, actual, rtol=0, atol=allowed).message

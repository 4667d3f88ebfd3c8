"""The text form of the gates."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.errors import BadInput
from mutascope.review.gates import NAMES, Gates

scores = st.integers(0, 100_000).map(lambda number: number / 1000)


@given(
    st.builds(Gates, st.none() | st.integers(0, 10**9 - 1), st.none() | scores, st.booleans(), st.booleans())
)
def test_gates_come_back_from_their_text(gates):
    assert Gates.parse(str(gates)) == gates


@given(st.lists(st.sampled_from([*NAMES, *"=,%. \n-09٣", "none", "nan", "1e3"]), max_size=7).map("".join))
def test_any_text_is_gates_or_bad_input(text):
    with contextlib.suppress(BadInput):
        gates = Gates.parse(text)
        assert Gates.parse(str(gates)) == gates


def test_zero_is_a_gate_and_nothing_is_none():
    assert Gates.parse(" new-survivors = 0,\nchanged-score=80%, golden") == Gates(0, 80, True, False)
    assert Gates.parse("new-survivors=0") and Gates.parse("changed-score=0")
    assert not Gates.parse("") and not Gates.parse(" none ")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("optimiser", "Did you mean 'optimizer'"),
        ("new-survivors", "as in new-survivors=0"),
        ("new-survivors=-1", "number of survivors"),
        ("changed-score=101", "from 0 to 100"),
        ("changed-score=nan", "from 0 to 100"),
        ("golden=false", "takes no value"),
        ("golden,golden", "twice"),
        ("none,golden", "'none' is not a gate"),
    ],
)
def test_a_wrong_gate_is_named(text, told):
    with pytest.raises(BadInput, match=told):
        Gates.parse(text)

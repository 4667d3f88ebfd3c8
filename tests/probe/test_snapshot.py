"""Tests how the probe detects that a test has changed shared state."""

import collections
import copy
import types

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mutascope.probe.state import snapshot
from mutascope.probe.state.descriptions import UNKNOWN, changes_of_value, describe
from mutascope.probe.state.snapshot import Snapshot
from mutascope.probe.state.variable_names import VariableNames


class Holder:
    def __init__(self):
        self.count = 0


def state():
    return {
        "list": [1],
        "nested": {"set": {1}},
        "object": Holder(),
        "namespace": types.SimpleNamespace(a=1),
        "queue": collections.deque(),
        "ordered": collections.OrderedDict(a=1),
        "iterator": iter([1, 2]),
        "model": torch.nn.Linear(2, 2),
    }


def test_what_is_added_later_is_watched_with_the_rest():
    early, late = state(), state()
    taken = Snapshot([early], {__name__}, set())
    taken.add([late])
    assert not taken.changed()
    early["list"].append(2), late["list"].append(2)
    assert {id(change.thing) for change in taken.changes()} == {id(early["list"]), id(late["list"])}


@pytest.mark.parametrize(
    "statement",
    [
        "s['new'] = 1",
        "s['list'].append(2)",
        "s['nested']['set'].clear()",
        "for _ in range(100): s['object'].count += 1",
        "s['namespace'].a = 2",
        "s['queue'].append(1)",
        "s['ordered']['a'] = 2",
        "next(s['iterator'])",
        "s['model'].eval()",
        "s['model'].weight.data.mul_(2)",
        "s['model'](s['model'].bias).sum().backward()",
    ],
)
def test_change_is_noticed(statement):
    before = snapshot.Snapshot([held := state()], set(), set())
    assert not before.changed()
    exec(statement, {"s": held})
    assert before.changed()


@pytest.mark.parametrize(
    "statement", ["s['list'] = s.pop('list')", "s['object'].count += 0", "s['model'](s['model'].bias)"]
)
def test_use_that_leaves_all_as_it_was_is_no_change(statement):
    before = snapshot.Snapshot([held := state()], set(), set())
    exec(statement, {"s": held})
    assert not before.changed()


class Settings:
    def __init__(self, level):
        self.levels = {"main": [level]}


@pytest.mark.parametrize(("level", "names"), [(1, set()), (2, {"current"}), (bytearray(1), {"current"})])
def test_a_variable_that_is_reset_to_an_equal_value_has_not_changed(level, names):
    space = {"__name__": __name__, "__spec__": None, "__loader__": None, "current": Settings(1)}
    snapshot = Snapshot([space], {__name__}, set())
    space["current"] = Settings(level)
    assert {
        name for each in changes_of_value(snapshot) for name in VariableNames([snapshot]).of_change(each)
    } == names


def test_a_change_deep_in_an_object_is_named_by_every_variable_that_leads_to_it():
    shared = Settings(1)
    space = {"__name__": __name__, "__spec__": None, "__loader__": None}
    space |= {"first": shared, "table": {"a": (shared,)}, "other": Settings(1)}
    snapshot = Snapshot([space], {__name__}, set())
    shared.levels["main"].append(2)
    (change,) = snapshot.changes()
    assert VariableNames([snapshot]).of_change(change) == {"first", "table"}


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@given(_VALUES, _VALUES)
def test_a_complete_description_fits_only_equal_values(one, other):
    assert describe(one) == describe(copy.deepcopy(one))
    assert UNKNOWN in describe(one) or describe(one) != describe(other) or one == other


def test_a_value_that_holds_itself_many_times_is_described_as_unknown():
    wide = []
    wide += [wide] * 1000
    assert UNKNOWN in describe(wide) and len(describe(wide)) < 100_000

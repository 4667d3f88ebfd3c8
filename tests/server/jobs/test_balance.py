from hypothesis import given
from hypothesis import strategies as st

from mutascope_server.jobs.steps import balance

LANES = st.lists(st.integers(1, 64), max_size=12)


@given(
    st.lists(st.tuples(st.floats(0, 900), st.integers(0, 9)), max_size=200), LANES, LANES, st.floats(0, 100)
)
def test_every_mutant_is_in_one_shard(mutants, free, busy, overhead):
    shards = balance.split(
        [cost for cost, _ in mutants], [group for _, group in mutants], free, busy, overhead
    )
    assert sorted(number for shard in shards for number in shard.members) == list(range(len(mutants)))
    assert all(shard.members for shard in shards)


def test_shards_end_together_on_slots_of_different_sizes():
    costs = [30.0] * 3 + [0.5] * 1000
    shards = balance.split(costs, [number // 20 for number in range(len(costs))], [8, 2, 2], [], 1)
    seconds = [shard.seconds for shard in shards]
    assert [shard.lanes for shard in shards] == [8, 2, 2] and max(seconds) < 1.1 * min(seconds)


def test_a_shard_must_be_worth_its_baseline():
    def count(work, free=0, busy=0):
        return len(balance.split([work / 1000] * 1000, range(1000), [1] * free, [1] * busy, overhead=10))

    assert [count(4, free=100), count(101, free=100), count(1001, free=100)] == [1, 20, 100]
    assert count(101, busy=100) == 2
    assert count(5999, free=2) == 10, "no shard keeps a slot from a pull request for long"


def test_a_new_mutant_is_expected_to_take_as_long_as_its_neighbours():
    mutants = [("a", "f"), ("new", "f"), ("b", "g"), ("other", "h")]
    assert balance.expected(mutants, {"a": 4.0, "b": 2.0}) == [4.0, 4.0, 2.0, 3.0]

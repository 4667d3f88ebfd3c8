"""The score of a run that was stopped."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.estimate import made_up, sample_trials, trials
from harness.reviews import whole
from mutascope.engine.judging.sampling import random_order
from mutascope.formats.exports import FORMATS
from mutascope.report.decoder import from_json
from mutascope.report.document import to_json
from mutascope.report.model import Triage, estimate
from mutascope.report.sections.estimate import Estimate, Sample
from mutascope.report.shards import merge_shards


@pytest.mark.parametrize(
    ("project", "jobs", "runs"),
    [
        ("mostly uncovered", 1, 1),
        ("slow survivors", 16, 1),
        ("slow timeouts", 16, 1),
        ("slow timeouts", 4, 3),
        ("nearly perfect", 4, 1),
    ],
)
def test_the_interval_holds_the_true_score_of_simulated_runs(project, jobs, runs):
    found = trials(made_up(project), jobs, share=0.1, runs=runs, count=100)
    assert found.too_high + found.too_low <= 0.05
    assert abs(found.bias) < found.width / 2 and found.width < 35


@given(st.integers(2, 60).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n), st.integers(1, n - 1))))
def test_each_end_is_wrong_for_at_most_one_sample_in_forty(sizes):
    size, detected, drawn = sizes
    too_high = too_low = 0
    for hits in range(drawn + 1):
        counts = {"Killed": hits, "Survived": drawn - hits, "Pending": size - drawn}
        found = estimate(counts, Sample(size, drawn, hits, drawn - hits))
        ways = math.comb(detected, hits) * math.comb(size - detected, drawn - hits)
        too_high += ways * (found.low > 100 * detected / size)
        too_low += ways * (found.high < 100 * detected / size)
    assert max(too_high, too_low) <= 0.025001 * math.comb(size, drawn)


def test_verdicts_from_outside_the_sample_count_only_for_themselves():
    counts = {"NoCoverage": 500, "Killed": 110, "Pending": 390}  # 100 kills are reused
    found = estimate(counts, Sample(400, 10, 10, 0))
    assert (found.score, found.high) == (50, 50) and 37 < found.low < 39
    assert estimate(counts)[1:] == (11, 50)


def test_an_unfinished_mutant_counts_against_both_ends():
    counts = {"Killed": 90, "Pending": 910}
    assert estimate(counts, Sample(1000, 90, 90)).low > 95
    assert estimate(counts, Sample(1000, 120, 90, unfinished=30)).low < 75


def test_the_order_depends_on_the_seed_and_starts_anew_when_a_run_is_resumed():
    ids = [f"{number:03}" for number in range(200)]
    order = random_order(ids, 0)
    assert sorted(order) == ids and order == random_order(reversed(ids), 0) != random_order(ids, 1)
    assert random_order(order[20:], 0)[:5] != order[20:25]


def stopped(**fields):
    return whole("a:KN b:NNP c:PPP", complete=False, **fields)


def test_it_is_written_and_read_back_and_older_reports_get_the_widest_interval():
    document = to_json(stopped(stated_estimate=Estimate(41.2, 33.0, 49.6)))
    assert document["mutascope"]["estimate"] == {"score": 41.2, "low": 33.0, "high": 49.6}
    assert from_json(document).estimate == (41.2, 33.0, 49.6)
    del document["mutascope"]["estimate"]
    assert from_json(document).estimate == (62.5, 12.5, 62.5)
    assert "estimate" not in to_json(whole("a:KS"))["mutascope"]


@pytest.mark.parametrize(
    "stated", [{"score": 5}, {"score": 5, "low": 6, "high": 7}, {"score": "5"}, [1, 2, 3]]
)
def test_a_broken_estimate_is_refused(stated):
    document = to_json(stopped())
    document["mutascope"]["estimate"] = stated
    with pytest.raises(ValueError, match=r"estimate|low|score"):
        from_json(document)


def test_triage_raises_the_estimate_as_it_does_the_score():
    report = stopped(stated_estimate=Estimate(35, 21, 49))
    report.files["a.py"].mutants[1].triage = Triage("accepted")
    assert report.adjusted_estimate == (40, 24, 56)


@pytest.mark.parametrize(
    ("name", "shown"),
    [("markdown", "about 41.2% (95% interval 33.0% to 49.6%)"), ("badge", "33\N{EN DASH}50%")],
)
def test_exports_show_the_estimate_in_place_of_the_score(name, shown):
    text = FORMATS[name].render(stopped(stated_estimate=Estimate(41.2, 33.0, 49.6))).decode()
    assert shown in text and "25.0%" not in text


def test_shards_are_weighted_by_their_size():
    first = stopped(stated_estimate=Estimate(40, 20, 60), scope={"shard": "1/2"})
    second = whole("a:KK", scope={"shard": "2/2"})
    second.files = {"b.py": second.files["a.py"]}
    assert merge_shards([first, second]).estimate == (52, 36, 68)


@pytest.mark.parametrize(("name", "size"), [("mostly uncovered", 30), ("nearly perfect", 100), ("small", 10)])
def test_the_interval_of_a_sample_holds_the_true_score(name, size):
    found = sample_trials(made_up(name), size, 200)
    assert found.too_high + found.too_low <= 0.06
    assert abs(found.bias) < 2 and found.width < 60

"""Merging and comparing optimizer checks."""

import random

import pytest

from mutascope.report.sections.optimizers import RESULTS, OptimizerTarget, compare_checks, merge_targets


def entry(result, target="m:O", name="resume", **fields):
    told = {"status": "skipped", "waived": "known"} if result == "waived" else {"status": result}
    return OptimizerTarget(target=target, **fields, checks=[{"name": name, **told}])


def results(entries):
    return [((each.key, check.name), check.result) for each in entries for check in each.checks]


def changes(base, head):
    return [(each.target.title, each.check.name, each.change) for each in compare_checks(base, head)]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("failed", "unchanged fixed waived fixed"),
        ("warned", "regressed unchanged waived fixed"),
        ("waived", "regressed fixed unchanged fixed"),
        ("passed", "regressed warned waived unchanged"),
        ("skipped", "new new new new"),
    ],
)
def test_each_pair_of_results_has_its_change_and_a_skip_has_none(base, expected):
    found = [each.change for head in RESULTS for each in compare_checks([entry(base)], [entry(head)])]
    assert found == expected.split()


def test_only_what_the_head_ran_can_be_removed():
    head = [entry("passed", suite="s"), entry("passed", "m:Lone")]
    gone = [entry("failed", "m:Gone", suite="s"), entry("passed", "m:Lone", "old")]
    not_run = [entry("failed", suite="t"), entry("failed", suite="s", device="cuda"), entry("failed", "m:B")]
    assert changes(head + gone + not_run, head)[:-2] == [
        ("m:Gone in s", "resume", "removed"),
        ("m:Lone", "old", "removed"),
    ]


def test_merging_keeps_the_gravest_result_and_the_order_however_it_is_grouped():
    for seed in range(100):
        pick = random.Random(seed).choice
        pieces = [
            entry(pick(RESULTS), pick("ab"), pick("xyz"), suite=pick(["", "s"]), device=pick(["cpu", "cuda"]))
            for _ in range(pick(range(1, 40)))
        ]
        whole, cut, given = merge_targets(pieces), pick(range(len(pieces))), results(pieces)
        gravest = {place: min((r for p, r in given if p == place), key=RESULTS.index) for place, _ in given}
        keys = list(dict.fromkeys(key for key, _ in gravest))
        assert results(whole) == sorted(gravest.items(), key=lambda pair: keys.index(pair[0][0])), seed
        assert (
            merge_targets(merge_targets(pieces[:cut]) + merge_targets(pieces[cut:]))
            == merge_targets(whole + whole)
            == whole
        ), seed
        assert results(pieces) == given, seed
        assert {change for *_, change in changes(pieces[::-1], whole)} <= {"unchanged"}, seed

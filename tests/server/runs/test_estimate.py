"""A stopped or sampled run on the server."""

import re

import pytest
from msgspec.structs import replace

from harness.reviews import file_of, whole
from harness.server.pages import words
from mutascope.report.sections.estimate import Estimate

STATED = {"score": 41.2, "low": 33.0, "high": 49.6}


def stopped(**fields):
    """Makes the report of a stopped run in which 25% of the judged mutants are detected."""
    return whole("a:KN b:NNP c:PPP", complete=False, stated_estimate=Estimate(**STATED), **fields)


def test_the_estimate_survives_upload_and_download(api):
    assert api.upload(stopped(engine={"jobs": 2, "estimate": "junk"}))["estimate"] == STATED
    ours = api.get("/runs/1/report")["mutascope"]
    assert (ours["estimate"], ours["engine"]) == (STATED, {"jobs": 2})
    assert api.upload(whole("a:KS", engine={"estimate": STATED}))["estimate"] is None


def test_shards_are_weighted_by_their_size_and_a_finished_one_ends_the_estimate(api):
    first = replace(stopped(scope={"shard": "1/2"}), stated_estimate=Estimate(40, 20, 60))
    api.upload(first)
    second = replace(whole(scope={"shard": "2/2"}), files={"b.py": file_of("a:KK", "b")})
    assert api.upload(second)["estimate"] == {"score": 52, "low": 36, "high": 68}
    assert api.upload(whole("a:KN b:NNK c:KKS", scope={"shard": "1/2"}))["estimate"] is None


def test_pages_show_the_interval_in_place_of_the_score(api):
    api.upload(stopped())
    project = api.get("/runs/1")["project"]
    for path in ("/", f"/projects/{project}", "/runs/1", "/runs/1/files/a.py"):
        text = api.client.get(path).text
        assert "33\N{EN DASH}50%" in text and "25.0%" not in text, path


def sampled(size=4, **fields):
    return stopped(engine={"sample": size}, **fields)


def test_a_sample_is_never_called_stopped(api):
    run = api.upload(sampled())
    assert (run["sample"], run["complete"], run["estimate"]) == (4, False, STATED)
    assert api.get("/runs/1/report")["mutascope"]["engine"] == {"sample": 4}
    for path in ("/", "/projects/demo", "/projects/demo/runs", "/runs/1"):
        text = words(api.client.get(path))
        assert "a sample of 4 mutants" in text and "33\N{EN DASH}50%" in text, path
        assert "stopped" not in text and "partial" not in text, path
    assert "Not in the sample" in words(api.client.get("/runs/1/mutants?show=unjudged"))
    for name in ("markdown", "sarif", "junit"):
        text = str(api.get(f"/runs/1/exports/{name}"))
        assert "a sample of 4 mutants. The score is about 41.2% (95% interval 33.0% to 49.6%)." in text, name
        assert "incomplete" not in text, name


@pytest.mark.parametrize("size", [5, 2**70, 0, -1, True, "4", None])
def test_a_run_that_lacks_some_of_its_sample_is_stopped(api, size):
    assert api.upload(sampled(size))["sample"] is None
    assert "stopped early" in words(api.client.get("/runs/1"))
    assert "incomplete" in api.get("/runs/1/exports/markdown")


def test_a_sample_without_survivors_is_not_called_unfinished(api):
    api.upload(whole("a:KKP", complete=False, engine={"sample": 2}))
    for page in ("mutants", "groups", "fix"):
        assert "No mutant of the sample survived" in words(api.client.get(f"/runs/1/{page}")), page


def test_uploaded_shards_add_their_samples(api):
    api.upload(sampled(scope={"shard": "1/2"}))
    second = replace(sampled(1, scope={"shard": "2/2"}), files={"b.py": file_of("a:KP", "b")})
    assert api.upload(second)["sample"] == 5
    assert api.upload(second, code=200)["sample"] == 5


def test_the_trend_has_an_error_bar_for_each_sample_of_the_whole_project(api):
    reports = whole("a:KKS"), sampled(), sampled(5), sampled(scope={"since": "main"}), sampled(seconds=1)
    for report in reports:
        api.upload(report)
    page = api.client.get("/projects/demo")
    assert "The score is from run 1" in words(page) and "Run 5 is newer" in words(page)
    chart = page.text.partition('<svg class="trend"')[2].partition("</section>")[0]
    assert re.findall(r'href="/runs/(\d)"', chart) == ["1", "2", "5"]
    assert chart.count('class="error-bar"') == 2
    assert "about 41.2% (95% interval 33.0% to 49.6%), from a sample of 4 mutants" in chart


def test_the_badge_shows_a_sample_only_without_a_whole_run(api):
    api.upload(sampled())
    assert "33\N{EN DASH}50%" in api.get("/projects/demo/badge.svg")
    api.upload(whole("a:KS"))
    api.upload(sampled(seconds=1))
    assert "50.0%" in api.get("/projects/demo/badge.svg")

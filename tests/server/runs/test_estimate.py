"""A stopped run on the server."""

from msgspec.structs import replace

from harness.reviews import file_of, whole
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

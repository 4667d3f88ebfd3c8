"""A run whose tested files differ from its commit."""

from msgspec.structs import replace
from sqlalchemy.orm import Session

from harness.reviews import MERGE_BASE, file_of, whole
from harness.server.jobs import JobDriver
from harness.server.pages import words
from mutascope_server.pulls.reviews import builder
from mutascope_server.runs import choice
from mutascope_server.runs.tables import Run


def test_it_survives_shards_and_download_and_is_shown_beside_the_commit(api):
    assert api.upload(whole("a:KS", scope={"shard": "1/2"}))["uncommitted"] is False
    assert "uncommitted" not in words(api.client.get("/runs/1"))
    second = replace(whole(scope={"shard": "2/2"}, uncommitted=True), files={"b.py": file_of("a:K", "b")})
    assert api.upload(second)["uncommitted"] is True
    assert api.get("/runs/1/report")["mutascope"]["uncommitted"] is True
    assert "`bbbbbbbbbbbb`, with uncommitted changes." in api.get("/runs/1/exports/markdown")
    for path in ("/runs/1", "/projects/demo", "/projects/demo/runs"):
        assert "bbbbbbbb uncommitted changes" in words(api.client.get(path)), path
    assert "uncommitted changes" in words(api.client.get("/"))


def test_it_is_not_the_base_of_its_commit(api):
    api.upload(whole("a:KS"))
    api.upload(whole("a:KK", uncommitted=True))
    api.upload(whole(scope={"only": "golden"}, golden=[{"case": "a", "status": "failed"}], uncommitted=True))
    api.upload(whole("a:SS", commit="c" * 40, pull_request=7))
    api.upload(whole("a:SK", uncommitted=True))
    with Session(api.engine) as session:
        clean, edited, _, pull, edited_again = (session.get(Run, id) for id in range(1, 6))
        assert choice.whole_run(session, clean.project_id, [MERGE_BASE], "") is clean
        assert not builder.with_checks(session, clean, is_base=True).golden
        assert choice.likely_base(session, pull) is clean
        assert choice.named_run(session, clean.project, MERGE_BASE[:8]) is clean
        # Someone who edits and runs again still sees what the last edit has changed.
        assert choice.likely_base(session, edited_again) is edited


def test_what_a_jobs_setup_leaves_in_the_checkout_does_not_count(engine):
    driver = JobDriver(engine)
    driver.plan.uncommitted = True
    assert not driver.report(driver.planned(driver.node())).uncommitted

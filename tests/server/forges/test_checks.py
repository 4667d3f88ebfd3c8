"""Check runs and commit statuses."""

import pytest

from mutascope.review.model import Annotation
from mutascope_server.forges.model import CheckOutcome, ForgeError

#: Each outcome's state with and without a gate: as a GitHub App, with a GitHub token, and on GitLab.
STATES = {
    CheckOutcome.QUEUED: "pending pending pending pending pending pending",
    CheckOutcome.RUNNING: "pending pending pending pending pending pending",
    CheckOutcome.HELD: "action_required neutral pending success pending skipped",
    CheckOutcome.PASSED: "success success success success success success",
    CheckOutcome.INFORMS: "neutral neutral success success success success",
    CheckOutcome.FAILED: "failure failure failure failure failure failure",
    CheckOutcome.BROKEN: "failure neutral error error failure skipped",
    CheckOutcome.CANCELLED: "cancelled cancelled error error cancelled skipped",
}


def remarks(count, text="survives"):
    return [
        Annotation("pkg/core.py", line, line, "warning", "Survivor", text) for line in range(1, count + 1)
    ]


def lines(scene):
    return [annotation["start_line"] for annotation in scene.shown().annotations]


@pytest.mark.parametrize("is_gated", [True, False])
@pytest.mark.parametrize(("way", "column"), [("app", 0), ("github", 2), ("gitlab", 4)])
def test_each_outcome_has_its_state(stage, way, column, is_gated):
    scene, known = stage(way), None
    for outcome in CheckOutcome:
        known = scene.put(outcome, known, is_gated=is_gated)
        assert scene.shown().state == STATES[outcome].split()[column + (not is_gated)], outcome


@pytest.mark.parametrize("outcome", [CheckOutcome.QUEUED, CheckOutcome.FAILED])
def test_repeat_writes_nothing_even_after_a_lost_answer(scene, outcome):
    scene.forge.lose_answer()
    with pytest.raises(ForgeError):
        scene.put(outcome)
    assert scene.put(outcome) == scene.put(outcome)
    assert len(scene.writes()) == 1
    assert (scene.shown().title, scene.shown().url) == (outcome.value, "https://example.org/1")


def test_texts_are_cut_to_the_limits(scene):
    huge = "🔥é\n\0" * 30_000
    remark = Annotation("pkg/core.py", 0, -1, "failure", huge, huge)
    empty = Annotation("pkg/core.py", 9, 3, "notice", "", " ")
    scene.put(title=huge, summary=huge, annotations=[remark, empty], url="https://example.org/" + "x" * 300)
    assert scene.shown().title.endswith("...")


def test_one_run_goes_from_queued_to_completed(stage):
    scene = stage("app")
    first = scene.put(CheckOutcome.QUEUED)
    assert (
        scene.put(CheckOutcome.RUNNING) == scene.put(CheckOutcome.FAILED, first, summary="**Two**") == first
    )
    assert len(scene.forge.state.runs) == 1
    assert scene.shown().summary == "**Two**"


def test_new_key_makes_a_new_run(stage):
    scene = stage("app")
    first = scene.put(CheckOutcome.FAILED)
    assert scene.put(CheckOutcome.PASSED, first, key="push-2") != first
    assert [run["conclusion"] for run in scene.forge.state.runs] == ["failure", "success"]


def test_annotations_go_in_batches_and_the_last_completes_the_run(stage):
    scene = stage("app")
    scene.put(CheckOutcome.FAILED, annotations=remarks(300))
    assert lines(scene) == list(range(1, 251))
    assert [write.body["status"] for write in scene.writes()] == ["in_progress"] * 4 + ["completed"]


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize("batch", [0, 1, 2])
def test_retry_doubles_no_annotation(stage, batch, is_known):
    scene = stage("app")
    known = scene.put(CheckOutcome.RUNNING) if is_known else None
    scene.forge.lose_answer(after=batch)
    with pytest.raises(ForgeError):
        scene.put(CheckOutcome.FAILED, known, annotations=remarks(120))
    scene.put(CheckOutcome.FAILED, known, annotations=remarks(120))
    assert (scene.shown().state, lines(scene)) == ("failure", list(range(1, 121)))
    assert len(scene.forge.state.runs) == 1


@pytest.mark.parametrize("later", [remarks(0), remarks(2), remarks(3, "other"), remarks(4)])
def test_changed_annotations_take_the_place_of_the_old(stage, later):
    scene = stage("app")
    first = scene.put(CheckOutcome.FAILED, annotations=remarks(3))
    second = scene.put(CheckOutcome.INFORMS, first, annotations=later)
    assert scene.put(CheckOutcome.INFORMS, first, annotations=later) == second
    assert [one["message"] for one in scene.shown().annotations] == [one.message for one in later]
    assert len(scene.forge.state.runs) == 2


def test_held_run_gives_way_to_one_new_run_though_an_answer_is_lost(stage):
    scene = stage("app")
    held = scene.put(CheckOutcome.HELD)
    scene.forge.lose_answer()
    with pytest.raises(ForgeError):
        scene.put(CheckOutcome.QUEUED, held)
    scene.put(CheckOutcome.PASSED, held)
    assert [run["conclusion"] for run in scene.forge.state.runs] == ["action_required", "success"]


def test_run_of_another_app_is_left_alone(stage):
    scene = stage("app")
    theirs = scene.put(CheckOutcome.QUEUED)
    scene.forge.state.runs[0]["app"] = {"id": 15368}
    assert scene.put(CheckOutcome.PASSED, theirs) != theirs


def test_forks_status_on_gitlab_goes_to_the_merge_requests_ref(stage):
    scene = stage("gitlab", fork=True)
    scene.put(CheckOutcome.HELD, is_fork=True, branch="main")
    scene.put(CheckOutcome.PASSED, is_fork=True, branch="main")
    (status,) = scene.forge.state.statuses
    assert (status["ref"], status["status"]) == ("refs/merge-requests/1/head", "success")


@pytest.mark.parametrize("ref", ["refs/merge-requests/1/head", "fix/loss#2"])
def test_verdict_reaches_a_pipeline_that_began_later_and_none_stays_pending(stage, ref):
    scene = stage("gitlab")
    scene.put(CheckOutcome.QUEUED)
    later = scene.forge.state.start_pipeline(scene.head, ref)
    for _ in range(2):
        scene.put(CheckOutcome.FAILED)
    assert [status["status"] for status in scene.forge.state.statuses] == ["failed", "failed"]
    assert scene.forge.state.statuses[-1]["pipeline_id"] == later["id"]


@pytest.mark.parametrize("kind", ["merge", "train"])
def test_status_blocks_a_pipeline_for_merged_results_and_leaves_no_older_one_pending(stage, kind):
    scene = stage("gitlab")
    known = scene.put(CheckOutcome.QUEUED)
    scene.forge.run_pipeline(1, kind)
    known = scene.put(CheckOutcome.RUNNING, known)
    assert scene.forge.blocking(1) == ["pending"]
    scene.forge.run_pipeline(1, kind)
    for _ in range(2):
        known = scene.put(CheckOutcome.FAILED, known)
    assert scene.forge.blocking(1) == ["failed"]
    assert [status["status"] for status in scene.forge.state.statuses] == ["failed"] * 3


def test_verdict_stays_out_of_the_merged_results_of_another_head(stage):
    scene = stage("gitlab")
    earlier = scene.head
    scene.forge.run_pipeline(1)
    scene.forge.state.pulls[1].head = scene.forge.state.commit("release")
    scene.put(CheckOutcome.FAILED)
    scene.forge.run_pipeline(1)
    scene.put(CheckOutcome.FAILED, commit=earlier)
    assert {status["sha"] for status in scene.forge.state.statuses} == {earlier, scene.head}


@pytest.mark.parametrize("outcome", [CheckOutcome.HELD, CheckOutcome.BROKEN, CheckOutcome.CANCELLED])
def test_without_gates_nothing_blocks_on_a_gitlab_that_lacks_skipped(stage, outcome):
    scene = stage("gitlab")
    scene.forge.state.takes_skipped = False
    for each in CheckOutcome.QUEUED, outcome, outcome:
        scene.put(each, is_gated=False)
    assert [status["status"] for status in scene.forge.state.statuses] == ["success"]


def test_conflict_on_gitlab_is_to_be_tried_again(stage):
    scene = stage("gitlab")
    scene.forge.answer_next(409, {"message": "Another update is in progress"}, method="POST")
    with pytest.raises(ForgeError) as caught:
        scene.put()
    assert (caught.value.is_refusal, caught.value.retry_after) == (False, 1)


def test_gitlabs_refusal_of_a_transition_is_success_only_for_the_same_state(stage):
    scene = stage("gitlab")
    scene.forge.answer_next(
        400, {"message": "Cannot transition status via :enqueue from :pending"}, None, "POST"
    )
    assert scene.put(CheckOutcome.QUEUED) is None
    scene.forge.answer_next(
        400, {"message": "Cannot transition status via :skip from :running"}, None, "POST"
    )
    with pytest.raises(ForgeError, match="Cannot transition"):
        scene.put(CheckOutcome.BROKEN, is_gated=False)

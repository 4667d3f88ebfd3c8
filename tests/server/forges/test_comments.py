"""One comment, edited in place."""

import pytest

from mutascope_server.forges.model import ForgeError

MARKER = "<!-- mutascope:lib -->"


def put(scene, text, known_id=None):
    return scene.client.put_comment(1, MARKER, f"{MARKER}\n{text}", known_id)


def test_comment_is_edited_in_place_with_or_without_its_id(scene):
    first = put(scene, "one")
    assert put(scene, "two", first) == put(scene, "thrée 🔥") == first
    assert scene.forge.comments(1) == [f"{MARKER}\nthrée 🔥"]


def test_comment_that_says_the_same_is_not_written_again(scene):
    assert put(scene, "one\n") == put(scene, "one\n")
    assert len(scene.writes()) == 1


def test_comments_of_others_are_never_edited(scene):
    scene.forge.state.role = 40
    theirs = [f"{MARKER}\nmine now", f"> {MARKER}\nquoted"]
    for body in theirs:
        scene.forge.add_comment(1, body)
    assert put(scene, "one") == put(scene, "two")
    assert scene.forge.comments(1) == [*theirs, f"{MARKER}\ntwo"]


def test_each_marker_has_its_own_comment(scene):
    other = f"<!-- mutascope:other -->\n{MARKER}"
    scene.client.put_comment(1, "<!-- mutascope:other -->", other, None)
    put(scene, "one")
    assert scene.forge.comments(1) == [other, f"{MARKER}\none"]


def test_comment_is_found_on_a_later_page(scene):
    for count in range(230):
        scene.forge.add_comment(1, f"remark {count}")
    assert put(scene, "one") == put(scene, "two")
    assert scene.forge.comments(1)[230:] == [f"{MARKER}\ntwo"]


def test_deleted_comment_is_made_again(scene):
    first = put(scene, "one")
    scene.forge.delete_comments(1)
    assert put(scene, "two", first) != first
    assert scene.forge.comments(1) == [f"{MARKER}\ntwo"]


def test_lost_answer_makes_no_second_comment(scene):
    scene.forge.lose_answer()
    with pytest.raises(ForgeError) as caught:
        put(scene, "one")
    assert not caught.value.is_refusal
    put(scene, "two")
    assert scene.forge.comments(1) == [f"{MARKER}\ntwo"]


def test_failed_edit_makes_no_second_comment(scene):
    first = put(scene, "one")
    scene.forge.answer_next(502, b"")
    with pytest.raises(ForgeError):
        put(scene, "two", first)
    assert scene.forge.comments(1) == [f"{MARKER}\none"]


def test_comment_is_cut_to_the_limit_and_made_storable(scene):
    put(scene, "\0\ud800" + "é" * 1_100_000)
    (body,) = scene.forge.comments(1)
    assert body.startswith(f"{MARKER}\n\\x00\\ud800é")
    assert body.endswith("é...")


def test_body_must_start_with_the_marker(stage):
    with pytest.raises(ValueError, match="must start with its marker"):
        stage("github").client.put_comment(1, MARKER, "plain", None)

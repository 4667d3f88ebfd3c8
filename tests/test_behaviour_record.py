"""benchmarks/behaviour.py, which shows whether a change to the code has altered what the product does."""

import json
import shutil

import httpx
import pytest

from benchmarks import behaviour


def test_a_record_has_the_released_ids_and_anchors_and_a_change_to_it_is_found(tmp_path, monkeypatch, capsys):
    released = behaviour.TESTS / "samples/released/project"
    (mark,) = json.loads((released / "mutascope-triage.json").read_text())["marks"]
    shutil.copytree(released / "pkg", tmp_path / "cases/sample/pkg")
    monkeypatch.setattr(behaviour, "TESTS", tmp_path)
    monkeypatch.setattr(behaviour, "CASES", {"sample": {"mutate": ["pkg/core.py"]}})
    before, after = tmp_path / "before", tmp_path / "after"
    behaviour.record(before, ["mutants"], ["sample"])
    text = (before / "mutants/sample.txt").read_text()
    assert f"{mark['mutant']} default-argument Pending '3' {mark['anchor']}\n" in text

    shutil.copytree(before, after)
    assert behaviour.compare(before, after) == 0
    (after / "mutants/sample.txt").write_text(text.replace(mark["anchor"], "another"))
    assert behaviour.compare(before, after) == 1
    assert "Pending '3' another\n" in capsys.readouterr().out
    (after / "mutants/sample.txt").unlink()
    assert behaviour.compare(before, after) == 1


def test_an_empty_record_does_not_pass(tmp_path):
    with pytest.raises(SystemExit, match="holds no record"):
        behaviour.compare(tmp_path, tmp_path / "missing")


def test_a_page_keeps_its_words_and_loses_its_markup_and_times():
    page = '<h1>Run <a href="/x">1</a></h1>\n<p>2026-01-02 03:04 UTC</p><pre><span>a</span> &lt; b</pre>'
    response = httpx.Response(200, html=page, request=httpx.Request("GET", "http://localhost/runs/1"))
    assert behaviour.text_of(response) == "=== /runs/1 200\nRun 1\n<time> UTC\na < b\n"

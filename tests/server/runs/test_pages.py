"""What the pages of a project and of a run say."""

import html
import re
import subprocess

import pytest
import yaml

from benchmarks.server.pages import query_counts
from benchmarks.support import large_project
from harness.server.pages import CLIP, SCALE, cards, commit, survivors, words
from mutascope.report.comparison import compare
from mutascope.report.model import Status
from mutascope_server.comparison import cache, changed_files
from mutascope_server.db.database import writing
from mutascope_server.projects import store as project_store
from mutascope_server.runs.pages import annotated_source, file, filters

FILES = {
    "pkg/a.py": SCALE,
    "pkg/deep/b.py": CLIP,
    "c.py": "import torch\n\ndef f(x):\n    return x.detach().sum(dim=0)\n",
}
ON_SQLITE = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def all_cards(api, address):
    """Returns the ids of the mutants on this page and all following ones."""
    found = cards(page := api.client.get(address))
    while following := re.search(r'href="([^"]*)" rel="next"', page.text):
        found += cards(page := api.client.get(address.partition("?")[0] + following[1].replace("&amp;", "&")))
    return found


def test_filters_leave_the_same_mutants_on_every_page(api, monkeypatch):
    monkeypatch.setattr(annotated_source, "PER_PAGE", 2)
    api.upload(report := commit(1, FILES))
    alive = set(survivors(report))
    for query, holds in [
        ("", lambda path, each: each.id in alive),
        ("show=killed&path=DEEP", lambda path, each: each.status is Status.KILLED and "deep" in path),
        ("show=all&path=pkg/*.py", lambda path, each: path.startswith("pkg/")),
        ("cause=skipped-tests", lambda path, each: each.cause == "skipped-tests"),
        ("show=all&family=gradients", lambda path, each: each.operator == "drop-detach"),
        ("show=all&q=MOST+-", lambda path, each: (path, each.start.line) == ("pkg/deep/b.py", 2)),
        ("show=all&q=default-arg", lambda path, each: each.operator == "default-argument"),
    ]:
        wanted = sorted(each.id for path, each in report.mutants() if holds(path, each))
        assert sorted(all_cards(api, f"/runs/1/mutants?{query}")) == wanted != [], query
        assert not query or f"The {len(wanted)} matching" in words(api.client.get(f"/runs/1?{query}"))
    for query in ("q=%25", "q=_", "family=other", "cause=%27"):
        assert "No mutant matches" in api.client.get(f"/runs/1/mutants?{query}").text
    for query in ("family=nope", "sort=nope", f"q={'x' * 301}"):
        assert api.client.get(f"/runs/1?{query}").status_code == 400
    monkeypatch.setattr(filters, "MAX_LINES", 1)
    assert "Too many lines" in api.client.get("/runs/1?q=return").text


@ON_SQLITE
def test_the_tree_sums_up_folders_and_sorts(api):
    api.upload(commit(1, FILES, {"clip"}, skipped_files={"bad.py": "no syntax"}, other_files=["setup.py"]))

    def names(query):
        return re.findall(r'<a class="path"[^>]*>([^<]*)', api.client.get(f"/runs/1?{query}").text)

    assert names("") == names("sort=name") == ["pkg/", "deep/", "b.py", "a.py", "c.py"]
    assert names("sort=-score") == ["c.py", "pkg/", "a.py", "deep/", "b.py"]
    assert names("folder=pkg/deep/") == ["b.py"]
    said = words(api.client.get("/runs/1/unmutated"))
    assert "bad.py Skipped: no syntax" in said and "setup.py The setting mutate does not include it" in said


def test_a_survivor_is_followed_along_its_branch_and_then_the_default_one(api):
    days = [({"clip"}, "main"), ({"scale", "clip"}, "main"), ({"scale", "clip", "f"}, "topic"), ((), "main")]
    for day, (alive, branch) in enumerate([*days, days[2]], 1):
        api.upload(report := commit(day, FILES, alive, branch=branch))
    api.upload(commit(1, FILES, (), commit="f" * 8), pull_request=7)
    for path, since in (
        ("pkg/deep/b.py", "1 at 0101010 or earlier"),
        ("pkg/a.py", "2 at 0202020 mutascope"),
        ("c.py", "3"),
    ):
        assert f"Surviving since run {since}" in words(api.client.get(f"/runs/5/files/{path}"))
    own = words(api.client.get(f"/runs/5/mutants/{survivors(report, 'scale')[0]}"))
    assert "Killed by tests/test_a.py::test_one in run 1" in own


def test_a_link_finds_its_mutant_on_any_page_of_a_long_file(api, monkeypatch):
    monkeypatch.setattr(file, "PER_PAGE", 3)
    api.upload(report := commit(1, {"a.py": "".join(f"x{n} = f({n}, {n + 1})\n" for n in range(9))}))
    ids, lines = survivors(report), set()
    assert sorted(all_cards(api, "/runs/1/files/a.py")) == sorted(ids)
    for id in ids:
        page = api.client.get(f"/runs/1/files/a.py?at={id}")
        assert id in cards(page)
        lines |= set(re.findall(r'id="L(\d+)"', page.text))
    assert lines == set("123456789")


@ON_SQLITE
def test_a_mutants_patch_applies_and_its_line_links_to_the_forge(api, tmp_path):
    api.upload(report := commit(1, {"a b.py": CLIP.replace("\n", "\r\n")}))
    mutant = next(each for _, each in report.mutants() if each.replacement == "+")
    (tmp_path / "a b.py").write_bytes(report.files["a b.py"].source.encode())
    patch = api.client.get(f"/runs/1/patches/{mutant.id}").content
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, check=True)
    assert b"most + 1)\r\n" in (tmp_path / "a b.py").read_bytes()
    for repo, start in [
        ("git@github.com:acme/lib.git", "https://github.com/acme/lib/blob"),
        ("https://me:secret@gitlab.example:8443/a/b/lib.git", "https://gitlab.example:8443/a/b/lib/-/blob"),
    ]:
        with writing(api.engine) as session:
            project_store.named(session, "demo").repo = repo
        assert f'"{start}/{report.commit}/a%20b.py#L2"' in api.client.get(f"/runs/1/mutants/{mutant.id}").text


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_comparison_that_skips_equal_files_says_what_a_whole_one_does(api, monkeypatch, is_stored):
    monkeypatch.setattr(changed_files, "PER_PAGE", 3)
    monkeypatch.setattr(cache, "MAX_SKETCHED", 10**6 * is_stored)
    files = FILES | {"same.py": SCALE.replace("scale", "same"), "too.py": CLIP.replace("clip", "same")}
    base = commit(1, files | {"gone.py": "y = g(7)\n"}, {"same", "clip", "f", ""})
    files |= {"c.py": FILES["c.py"].replace("=0", "=1"), "new.py": "def h(a): return [a, -a, 5]\n"}
    head = commit(2, files, {"same", "scale", "f", "h"}, branch="topic")
    for report in base, head:
        api.upload(report)
    whole = compare(base, head)
    if is_stored:
        monkeypatch.setattr(cache, "compare", None)
    assert api.get("/runs/2/compare/1")["counts"] == whole.counts
    for change in ("new", "regressed", "fixed", "removed", "unchanged"):
        entries = [each for file in whole.files for each in file.entries if each.change == change]
        wanted = sorted((each.head or each.base).id for each in entries)
        for view in ("unified", "split"):
            assert sorted(all_cards(api, f"/runs/2/compare/1?show={change}&view={view}")) == wanted != []
    for base_name, head_name in ("main", "topic"), ("run 1", "2"), ("0101", head.commit):
        answer = api.client.get("/projects/demo/compare", params={"base": base_name, "head": head_name})
        assert answer.headers["location"] == "/runs/2/compare/1"
    assert "no run of a branch" in api.client.get("/projects/demo/compare?base=nope&head=main").text
    monkeypatch.undo()
    api.upload(commit(3, files, branch="topic"), pull_request=7)
    assert api.client.get("/runs/3/compare").headers["location"] == "/runs/3/compare/1"
    assert "compare?head=" in api.client.get("/runs/1/compare").headers["location"]


@ON_SQLITE
def test_the_snippets_for_ci_are_yaml_with_this_server_and_project(api):
    with writing(api.engine) as session:
        project_store.named(session, "demo").default_branch = 'a"b: <c>'
    found = re.findall(
        r'class="recipe".*?<code>(.*?)</code>', api.client.get("/projects/demo/settings").text, re.S
    )
    github, gitlab = (yaml.safe_load(html.unescape(text)) for text in found)
    wanted = {"MUTASCOPE_URL": "http://localhost", "MUTASCOPE_PROJECT": "demo"}
    assert (
        github["jobs"]["mutants"]["steps"][-1]["env"].items()
        > wanted.items()
        == gitlab["mutants"]["variables"].items()
    )
    assert github[True]["push"]["branches"] == ['a"b: <c>']


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_no_page_makes_more_queries_for_more_rows(engine, tmp_path):
    sizes = {"few": (200, 3), "many": (1500, 8)}
    few, many = (
        query_counts(engine, name, large_project.fill(engine, name, *size), tmp_path)
        for name, size in sizes.items()
    )
    assert {page: (few[page], count) for page, count in many.items() if count > few[page]} == {}

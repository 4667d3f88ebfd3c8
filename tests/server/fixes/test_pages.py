"""A run's fix: how it is stored, shown and downloaded."""

import re
import subprocess

import pytest
from msgspec.structs import replace
from sqlalchemy import event

from harness.reports import diagnosed, fix_of, new_file, shard
from harness.server.pages import CLIP, SCALE, assert_usable, cards, commit, survivors, words
from harness.server.pull_rows import add_pull, reviewed
from harness.server.sites import bearer, row_counts
from mutascope.report import folder
from mutascope.report.decoder import from_json
from mutascope.report.document import to_bytes, to_json, write_report
from mutascope.report.sections.remedies import CAVEAT, CLASH, Fix, Remedy
from mutascope.report.shards import merge_shards
from mutascope.review.build import review
from mutascope.review.gates import Gates
from mutascope_server.runs.store import retention
from mutascope_server.runs.store.local_reports import LocalReports

FILES = {"pkg/a.py": SCALE + CLIP, 'pkg/é "b";.py': CLIP.replace("clip", "cap")}
ON_SQLITE = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def fixed(report, *arguments, **options):
    return replace(report, fix=fix_of(report, *arguments, **options))


def stored_fix(api, run=1):
    return from_json(api.get(f"/runs/{run}/report")).fix


def download(api, route, **query):
    return api.client.get(route, params=query, headers=bearer(api.token))


def test_a_fix_joins_its_run_and_replaces_the_earlier_one(api):
    report, place = diagnosed(FILES), {"commit": "c0ffee1", "branch": "main"}
    first, second = fixed(report), fixed(report, "other")
    api.upload(to_bytes(report), **place)
    assert stored_fix(api) is None and "has no fix" in api.get("/runs/1/fix", 404)["error"]["message"]
    assert api.upload(to_bytes(first), **place)["id"] == 1 and stored_fix(api) == first.fix
    for repeat in first, report:
        assert api.upload(to_bytes(repeat), 200, **place)["id"] == 1 and stored_fix(api) == first.fix
    in_other_bytes = to_json(second) | {"framework": {"name": "Mutascope", "version": "9"}}
    in_other_bytes["mutascope"]["seconds"] = 0.5
    assert api.upload(in_other_bytes, **place)["id"] == 1 and stored_fix(api) == second.fix
    assert api.upload(first, commit="0ther00")["id"] == 2
    edited = fixed(diagnosed({path: f"{text}\n" for path, text in FILES.items()}))
    assert api.upload(edited, **place)["id"] == 3
    retention.delete_runs(api.engine, [1, 2, 3])
    assert [row_counts(api.engine)[name] for name in ("fix", "patch")] == [0, 0]


def test_a_rewritten_file_gives_its_run_the_fix_and_brings_no_deleted_run_back(api, tmp_path):
    reports = [commit(number, FILES) for number in (1, 2)]
    paths = [folder.new_run_path(tmp_path) for _ in reports]
    for report, path in zip(reports, paths, strict=True):
        write_report(report, path)
    api.client.get("/")
    retention.delete_runs(api.engine, [1])
    for name in "first", "second":
        for report, path in zip(reports, paths, strict=True):
            write_report(fixed(report, name), path)
        assert f"test_{name}" in api.client.get("/runs/2/fix").text
    write_report(fixed(reports[1], "third"), paths[1])
    restarted = LocalReports(api.engine, tmp_path)
    assert not restarted.refresh()
    assert "test_third" in api.client.get("/runs/2/fix").text
    assert row_counts(api.engine)["run"] == 1
    restarted.delete_pruned_files()
    assert [path for path in paths if not path.exists()] == paths[:1]


def test_shards_patches_are_joined_unless_they_change_the_same_file(api, tmp_path):
    parts = [shard(commit(1, FILES, {"scale", "clip", "cap"}), number, 2) for number in (1, 2)]
    one, two = fixed(parts[0], "one", "# \udce9\n"), fixed(parts[1], "two")
    for part in parts[0], two, one:
        assert api.upload(to_bytes(part))["id"] == 1
    fix = stored_fix(api)
    assert (
        fix.killed == one.fix.killed | two.fix.killed and fix.patches == merge_shards([one, two]).fix.patches
    )
    subprocess.run(
        ["git", "apply"], input=download(api, "/runs/1/fix.patch").content, cwd=tmp_path, check=True
    )
    assert len(list(tmp_path.glob("tests/*.py"))) == 4
    api.upload(rival := fixed(parts[1], "one"))
    fix = stored_fix(api)
    assert fix.patch == one.fix.patch and {fix.left[id] for id in rival.fix.killed} == {CLASH}
    api.upload(replace(parts[0], seconds=1.0))
    assert stored_fix(api) == rival.fix


def test_an_uploaded_patch_that_changes_more_than_tests_is_not_offered(api):
    report = fixed(commit(1, FILES))
    report.fix.patches["pkg/a.py"] += new_file("setup.py", "import os\n")
    api.upload(report)
    fix = stored_fix(api)
    assert (fix.remedies, fix.patch, fix.patches) == ([], "", {}) and report.fix.killed <= fix.left.keys()
    assert download(api, "/runs/1/fix.patch", path="pkg/a.py").status_code == 404
    assert "which is not a test file" in api.client.get("/runs/1/fix").text


def test_patches_keep_their_bytes_for_a_file_a_run_and_a_pull_request(api):
    report = fixed(commit(1, FILES), code="é = '\0'\r\n# \udce9\r\n")
    api.upload(report)
    add_pull(api.engine, 7, {"run_id": 1})
    add_pull(api.engine, 8, {"run_id": 1, "commit": "e" * 40})
    assert (stored_fix(api).patch, stored_fix(api).patches) == (report.fix.patch, report.fix.patches)
    for home in (
        prefix + rest for prefix in ("", "/api/v1") for rest in ("/runs/1", "/projects/demo/pulls/7")
    ):
        for path, text in {"": report.fix.patch, **report.fix.patches}.items():
            answer = download(api, f"{home}/fix.patch", path=path)
            assert answer.content == text.encode(errors="surrogateescape") and b"# \xe9\r\n" in answer.content
            assert re.fullmatch(
                r'attachment; filename="[\w-]+\.patch"', answer.headers["content-disposition"], re.A
            )
        assert download(api, f"{home}/fix.patch", path="absent.py").status_code == 404
    api.get("/projects/demo/pulls/8/fix.patch", 404)
    told = api.get("/runs/1/fix")
    assert (told["killed"], told["paths"]) == (2, list(FILES))
    assert download(api, told["patch_url"]).content.count(b"diff --git") == 2


@ON_SQLITE
def test_a_fix_speaks_only_of_its_runs_survivors(api):
    report = commit(1, FILES, {"scale"})
    own, killed = survivors(report), report.files["pkg/a.py"].mutants[-1].id
    remedies = [Remedy("new kind", "t", "", (own[0], killed, own[0])), Remedy("assert", "u", "", ("absent",))]
    left = dict.fromkeys([*own[:3], killed], "Why.")
    report.fix = Fix(remedies, "p", {"x" * 9000: "p"}, [own[0], own[1], "absent"], left)
    api.upload(report)
    assert stored_fix(api) == Fix(
        [Remedy("new kind", "t", "", (own[0],))], "p", {}, [own[1]], {own[2]: "Why."}
    )
    assert f"A patch kills 1 of {len(own)} survivors" in words(api.client.get("/runs/1"))


@ON_SQLITE
def test_the_remedy_stands_beside_its_survivor_as_text(api):
    # a review shows one survivor per line
    files = FILES | {"pkg/a.py": "def scale(x):\n    f(x)\n    g(x)\n    h(x)\n"}
    base, head = commit(1, files, ()), commit(2, files, {"scale"})
    head = fixed(head, "<i>", "def test_it():\n    assert a </code><script> b\n")
    head.fix.notes, head.fix.skipped = ["<script>"], {"<script>": "<script>"}
    head.fix.left = dict.fromkeys(head.fix.left, "No test calls <script>.")
    for report in base, head:
        api.upload(report)
    add_pull(api.engine, 7, reviewed(review(head, base, Gates.parse("")), run_id=2))
    remedied, candidate, *left = survivors(head)
    group = api.get("/runs/2/groups")["items"][0]["id"]
    routes = [f"/runs/2/{rest}" for rest in ("files/pkg/a.py", "mutants", f"groups/{group}", "compare/1")]
    for route in *routes, "/projects/demo/pulls/7":
        found = re.findall(r'<article class="mutant.*?</article>', text := api.client.get(route).text, re.S)
        for id, said in (
            (remedied, "test_&lt;i&gt;"),
            (candidate, "No input found"),
            (left[0], "No test calls"),
        ):
            assert [said in card for card in found if id in card] == [True], route
        assert sum("Recorded call" in card for card in found) == 1 and "<script>" not in text
    assert "def test_it" in words(api.client.get(f"/runs/2/mutants/{remedied}")).replace("  ", " ")
    for rest, ids in (
        ("/1", [remedied]),
        ("?show=candidates", [candidate]),
        ("?show=left", left),
        ("?show=skipped", []),
    ):
        page = api.client.get(f"/runs/2/fix{rest}")
        assert cards(page) == ids and CAVEAT in words(page) and "<script>" not in page.text
    assert api.client.get("/runs/2/fix/2").status_code == 404
    assert not api.get("/runs/2/triage")["items"]
    assert "/pulls/7/fix.patch" in api.client.get("/projects/demo/pulls/7").text
    assert ["fix.patch?path=" in api.client.get(f"/runs/2/files/{path}").text for path in FILES] == [
        True,
        False,
    ]


@ON_SQLITE
def test_without_a_fix_its_page_says_how_to_get_one(api):
    api.upload(commit(1, FILES))
    api.upload(commit(2, FILES, ()))
    assert (
        "mutascope fix --output" in (text := api.client.get("/runs/1/fix").text) and "Make a fix" not in text
    )
    assert "Nothing to fix" in api.client.get("/runs/2/fix").text


@ON_SQLITE
def test_pages_read_no_patch_and_ask_no_more_for_more_remedies(api):
    statements, counts = [], []
    event.listen(api.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    for size in 2, 6:
        run = api.upload(
            fixed(commit(size, {f"f{n}.py": SCALE.replace("scale", f"f{n}") for n in range(size)}))
        )
        statements.clear()
        for rest in "", "/fix", "/fix?show=candidates", "/mutants", "/files/f0.py":
            api.client.get(f"/runs/{run['id']}{rest}").raise_for_status()
        counts.append(sum("fix" in each or "patch" in each for each in statements))
        api.client.get("/projects/demo/runs").raise_for_status()
        assert not any("patch.content" in each for each in statements)
    assert counts[0] == counts[1] > 0


def test_static_pages_hold_the_remedies_and_the_patches(project, browser):
    report = fixed(diagnosed(FILES), code='def test_it():\r\n    assert f(" href="/runs/1") == ' + "1" * 200)
    project.write({"report.json": to_bytes(report)}).command("html", "report.json")
    site = project.root / "mutascope-html"
    patches = {report.fix.patch, *report.fix.patches.values()}
    assert {path.read_bytes().decode() for path in site.glob("*.patch")} == patches
    with browser.new_context(viewport={"width": 380, "height": 800}) as context:
        page = context.new_page()
        page.goto((site / "index.html").as_uri())
        assert (site / page.get_by_role("link", name="Download the patch").get_attribute("href")).is_file()
        for name in "See its 2 remedies", "kills 1 survivor":
            page.get_by_role("link", name=name).first.click()
            assert_usable(page)

"""Uploads: whole, in shards, repeated, attached and refused."""

import gzip
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace
from sqlalchemy.orm import Session

from harness import ROOT
from harness.reports import make_report, shard
from harness.server.sites import add_project, bearer, body, row_counts
from mutascope.report import model
from mutascope.report.document import to_json
from mutascope.report.model import Status
from mutascope_server.db.database import Conflict
from mutascope_server.projects import store as project_store
from mutascope_server.runs.store import retention
from mutascope_server.runs.tables import RunPart
from mutascope_server.uploads import receiver
from mutascope_server.uploads.store import Upload, take

SOURCES = {"pkg/a.py": "x = f(1, 2, 3)\n", "pkg/b.py": "def g(a):\n    return a + 1 > 2\n"}
SAMPLES = ROOT / "tests/samples/shop"
JUNIT = b'<testsuite tests="1"><testcase classname="tests.test_a" name="test_one" time="0.5"/></testsuite>'


def coverage(*hits):
    lines = "".join(f'<line number="{number}" hits="{count}"/>' for number, count in enumerate(hits, 1))
    classes = f'<classes><class filename="pkg/a.py"><lines>{lines}</lines></class></classes>'
    return f"<coverage><packages><package>{classes}</package></packages></coverage>".encode()


def stryker(*statuses):
    location = {"start": {"line": 1, "column": 1}, "end": {"line": 1, "column": 2}}
    mutants = [
        {"id": number, "mutatorName": "N", "location": location, "replacement": status, "status": status}
        for number, status in enumerate(statuses)
    ]
    return {
        "schemaVersion": "1",
        "files": {"a.js": {"language": "javascript", "source": "1", "mutants": mutants}},
    }


def test_report_comes_back_as_it_was_sent(api):
    golden, checks = [{"case": "a", "status": "passed"}], [{"name": "resume", "status": "failed"}]
    fields = {"golden": golden, "optimizers": [{"target": "m:C", "checks": checks}], "other_files": ["c.py"]}
    report = make_report(SOURCES, project="demo", commit="c", pull_request=7, **fields)
    report.files["pkg/a.py"].mutants[0].cause = "unchecked"
    run = api.upload(report)
    assert (run["url"], run["counts"]) == (f"http://localhost/runs/{run['id']}", report.counts)
    assert api.get(f"/runs/{run['id']}/report") == to_json(report)
    assert api.get(f"/runs/{run['id']}/golden")["items"] == golden
    assert api.get(f"/runs/{run['id']}/optimizers")["items"][0]["checks"] == checks


def test_repeat_is_the_same_run_gzipped_or_not(api):
    data = body(make_report(SOURCES))
    first = api.upload(data, commit="c1", branch="main", pull_request="")
    assert (
        api.upload(gzip.compress(data), 200, {"Content-Encoding": "gzip"}, commit="c1", branch="main")
        == first
    )
    assert (
        api.upload(gzip.compress(data), 200, {"Content-Type": "text/html"}, commit="c1", branch="main")
        == first
    )
    assert api.upload(data, commit="c2", branch="main")["id"] != first["id"]


def test_shards_merge_in_any_order_and_a_rerun_replaces_itself(api):
    report = make_report(SOURCES, project="demo", commit="c")
    wrong = make_report(SOURCES, [Status.TIMEOUT], commit="c")
    steps = [api.upload(each) for each in (shard(report, 3, 3), shard(wrong, 1, 3), shard(report, 2, 3))]
    assert [(run["complete"], run["missing_shards"]) for run in steps] == [
        (False, [1, 2]),
        (False, [2]),
        (True, []),
    ]
    assert "Timeout" in steps[-1]["counts"] and api.upload(shard(wrong, 1, 3), 200) == steps[-1]
    final = api.upload(shard(report, 1, 3))
    assert {run["id"] for run in (*steps, final)} == {1} and final["counts"] == report.counts
    for file in report.files.values():
        file.mutants.sort(key=lambda mutant: (mutant.start, mutant.end, mutant.id))
    assert api.get("/runs/1/report") == to_json(report)
    assert [file["counts"] for file in api.get("/runs/1/files")["items"] if file["path"] == "pkg/a.py"] == [
        report.files["pkg/a.py"].counts
    ]


def test_missing_shard_says_nothing_of_its_mutants(api):
    report = make_report(SOURCES, [Status.SURVIVED], commit="c")
    base, head = api.upload(report)["id"], api.upload(shard(report, 1, 2))["id"]
    assert api.get(f"/runs/{head}/compare/{base}")["counts"]["unknown"] == shard(report, 2, 2).counts.total()
    api.upload(shard(report, 2, 2))
    assert api.get(f"/runs/{head}/compare/{base}")["counts"]["unchanged"] == report.counts.total()


def test_shard_that_does_not_fit_is_refused_whole(api):
    report = make_report(SOURCES, commit="c")
    api.upload(shard(report, 1, 2))
    before = row_counts(api.engine), api.get("/runs/1/report")
    for other, code, query, message in [
        (
            shard(make_report({"pkg/a.py": "x = 9\n"}, commit="c"), 2, 2),
            409,
            {},
            "different code for pkg/a.py",
        ),
        (replace(report, scope={"shard": "2/2"}), 409, {}, "in another shard"),
        (shard(report, 2, 2), 422, {"shard": "1/2"}, "is shard 2/2"),
        (report, 422, {"shard": "3/2"}, "K from 1 to N"),
    ]:
        assert message in api.upload(other, code, **query)["error"]["message"]
    assert (row_counts(api.engine), api.get("/runs/1/report")) == before


def test_other_tools_shards_keep_their_mutants_apart(api):
    assert "commit" in api.upload(stryker("Killed"), 422, shard="1/2")["error"]["message"]
    api.upload(stryker("Killed"), shard="1/2", commit="c")
    api.upload(stryker("Killed"), 409, shard="2/2", commit="c")
    assert api.upload(stryker("Survived"), shard="2/2", commit="c")["score"] == 50
    assert [mutant["id"] for mutant in api.get("/runs/1/mutants")["items"]] == ["1:0", "2:0"]


def test_parallel_uploads_lose_nothing(api):
    report = make_report(SOURCES, commit="sharded")
    sent = [shard(report, number, 6) for number in range(1, 7)]
    sent += [replace(report, commit=f"c{number % 7}") for number in range(14)]
    with ThreadPoolExecutor(20) as pool:
        path, headers = "/api/v1/projects/demo/runs", bearer(api.token)
        answers = list(
            pool.map(lambda each: api.client.post(path, content=body(each), headers=headers), sent)
        )
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [201] * 13
    runs = api.get("/projects/demo/runs")["items"]
    assert [(run["complete"], run["counts"]) for run in runs] == [(True, report.counts)] * 8
    assert row_counts(api.engine)["mutant"] == 8 * report.counts.total()


def test_test_results_and_coverage_attach_before_or_after_the_mutants(api):
    assert "attach to a run" in api.upload(JUNIT, 422)["error"]["message"]
    assert not api.upload(JUNIT, commit="c")["complete"]
    run = api.upload(make_report(SOURCES), commit="c")
    assert (run["id"], run["complete"]) == (1, True)
    api.upload(JUNIT, 200, commit="c")
    api.upload(coverage(1, 0, 0), run=1)
    api.upload(coverage(0, 1, 0), commit="c")
    api.upload(coverage(1, 0, 0), 200, run=1)
    assert [result["outcome"] for result in api.get("/runs/1/tests")["items"]] == ["passed"]
    assert [(file["covered"], file["missing"]) for file in api.get("/runs/1/coverage")["items"]] == [
        ([1, 2], [3])
    ]
    assert "66.6%" in api.client.get("/runs/1").text
    foreign = api.client.post(
        "/api/v1/projects/other/runs?run=1", content=JUNIT, headers=bearer(add_project(api.engine, "other"))
    )
    assert foreign.status_code == 422


def test_shards_bring_their_baselines_and_an_attached_result_stands(api):
    def send(number, outcome, used):
        results = [model.TestResult(f"tests/test_a.py::test_{name}", outcome) for name in ("one", "two")]
        tolerance = {"test": "t", "path": "t.py", "line": 1, "tolerance": "abs=1", "used": used}
        fields = {"engine": {"mode": "warm"}, "test_results": results, "tolerances": [tolerance]}
        api.upload(shard(make_report(SOURCES, commit="c", **fields), number, 3))
        tests, (listed,) = (api.get(f"/runs/1/{name}")["items"] for name in ("tests", "tolerances"))
        return {each["name"][-3:]: each["outcome"] for each in tests}, listed["used"]

    api.upload(JUNIT, commit="c")
    api.upload(shard(make_report(SOURCES, commit="c"), 3, 3))
    with Session(api.engine) as session, session.begin():  # as an earlier release stored it
        part = session.get(RunPart, 1)
        part.summary = {key: part.summary[key] for key in part.summary.keys() - {"baseline", "tolerances"}}
    assert send(1, "failed", 0.5) == ({"one": "passed", "two": "failed"}, 0.5)
    assert send(2, "skipped", 0.1) == ({"one": "passed", "two": "failed"}, 0.5)
    assert send(1, "passed", 0.2) == ({"one": "passed", "two": "passed"}, 0.2)


def test_a_run_without_mutants_is_no_attachment(api):
    fields = {"engine": {"mode": "warm"}, "test_results": [model.TestResult("t", "passed")]}
    run = api.upload(make_report({}, scope={"since": "main"}, **fields))
    assert run["complete"] and api.get(f"/runs/{run['id']}/tests")["total"] == 1


def test_imports_are_stored_as_they_convert(api):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for path in (SAMPLES / "mutmut3/mutants").rglob("*"):
            packed.write(path, path.relative_to(SAMPLES))
    assert api.upload(archive.getvalue())["counts"] == {
        "Killed": 26,
        "Survived": 18,
        "Timeout": 2,
        "NoCoverage": 5,
    }
    run = api.upload((SAMPLES / "mutmut2/show-all.txt").read_bytes())
    assert (run["counts"], run["score"]) == ({"Survived": 18, "Timeout": 2}, None)
    mutant = api.get(f"/runs/{run['id']}/mutants", path="shop/stock.py", status="Timeout")["items"][0]
    assert (mutant["line"], mutant["operator"]) == (7, None) and "+        boxes = 1" in mutant["hunk"]
    assert api.get(f"/runs/{run['id']}/files/shop/stock.py")["source"] is None


def test_bad_upload_is_named_and_stores_nothing(api):
    data, before = body(make_report(SOURCES)), row_counts(api.engine)
    form = b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + data
    for content, headers, code, message in [
        (b"", {}, 422, "empty"),
        (data[:-20], {}, 422, "JSON"),
        (b"hello", {}, 422, "format"),
        (data.replace(b"pkg/a.py", b"../a.py"), {}, 422, ".."),
        (b"[" * 100_000, {}, (413, 422), "nest"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', {}, 422, "entit"),
        (gzip.compress(data)[:-20], {}, 422, "gzip"),
        (gzip.compress(bytes(2**20)) * 2000, {}, 413, "unpack"),
        (data, {"Content-Encoding": "gzip"}, 422, "not gzip"),
        (data, {"Content-Encoding": "br"}, 415, "Use gzip"),
        (data, {"Content-Length": str(2**31)}, 413, "limit"),
        (form, {}, 422, "--data-binary"),
    ]:
        response = api.client.post(
            "/api/v1/projects/demo/runs", content=content, headers=bearer(api.token) | headers
        )
        fault = response.json()["error"]
        assert fault["status"] == response.status_code in (code if isinstance(code, tuple) else [code]), fault
        assert message in fault["message"] and "/tmp" not in fault["message"], fault
    assert row_counts(api.engine) == before


def test_upload_that_needs_too_much_memory_is_refused(api, monkeypatch):
    monkeypatch.setattr(receiver, "BASE_MEMORY", 2**29)
    monkeypatch.setattr(receiver, "MEMORY_PER_BYTE", 0)
    fault = api.upload(b'{"files": [' + b'"ab",' * 10**7 + b'""]}', 413)["error"]
    assert "memory" in fault["message"]


def test_nul_and_lone_surrogates_are_stored_as_text(api):
    odd = "a\0\ud800"
    finding = {"rule": odd, "test": odd, "message": odd}
    report = make_report(SOURCES, commit=odd, branch=odd, notes=[odd], findings=[finding], engine={odd: odd})
    report.files["pkg/a.py"].source += f"# {odd}\n"
    mutant = report.files["pkg/a.py"].mutants[0]
    mutant.id = mutant.replacement = mutant.reason = mutant.description = odd
    mutant.covered_by = [odd, "a\\x00\\ud800"]
    assert api.upload(report)["branch"] == "a\\x00\\ud800"
    for route in ("report", "findings", "mutants", "compare/1", "exports/sarif", "exports/junit"):
        api.get(f"/runs/1/{route}")
    assert {api.client.get(page).status_code for page in ("/runs/1", "/runs/1/files/pkg/a.py")} == {200}
    api.upload(report, 400, commit="\0")


@pytest.mark.parametrize("slug", ["github.com/acme/web", "demo"])
def test_strykers_dashboard_protocol(api, slug):
    def put(version, content, **query):
        path, key = f"/api/reports/{slug}/{version}", {"X-Api-Key": api.token}
        return (
            api.client.put(path, content=body(content), params=query, headers=key).raise_for_status().json()
        )

    assert put("feature%2Fa%2Fb", stryker("Killed")) == {"href": "http://localhost/runs/1"}
    assert (
        "a.js"
        in api.client.get(f"/api/reports/{slug}/feature/a/b", headers=bearer(api.token)).json()["files"]
    )
    put("PR-12", {"mutationScore": 62.5})
    for module, status in ("core", "Killed"), ("ui", "Killed"), ("ui", "Survived"):
        assert put("main", stryker(status), module=module)["projectHref"] == "http://localhost/projects/demo"
    runs = sorted(api.get("/projects/demo/runs")["items"], key=lambda run: run["id"])
    found = [(run["branch"], run["pull_request"], run["score"]) for run in runs]
    assert found == [("feature/a/b", None, 100), ("PR-12", 12, 62.5), ("main", None, 50)]
    assert [file["path"] for file in api.get("/runs/3/files")["items"]] == ["ui/a.js", "core/a.js"]
    again = [put("dev", {"mutationScore": score})["href"][-1] for score in (80, 80, 75, 80)]
    assert again == ["4", "4", "5", "6"]


def test_upload_to_a_removed_project_does_not_land_in_the_next(api, tmp_path):
    (tmp_path / "report").write_bytes(body(make_report(SOURCES)))
    with Session(api.engine) as session:
        demo = project_store.named(session, "demo")
    retention.delete_project(api.engine, demo)
    add_project(api.engine, "next")
    with pytest.raises(Conflict, match="removed"):
        take(api.engine, tmp_path / "report", Upload(demo.id, demo.name))
    assert row_counts(api.engine)["run"] == 0


def test_a_wrong_clock_does_not_keep_a_run_the_newest(api):
    for started in ("2999-01-01", ""):
        api.upload(make_report(SOURCES, started=started))
    assert [run["id"] for run in api.get("/projects/demo/runs")["items"]] == [2, 1]


def test_small_upload_makes_no_huge_answers(api):
    document = stryker(*["Survived"] * 20) | {
        "testFiles": {"t": {"tests": [{"id": "1", "name": "n" * 10**5}]}}
    }
    file = document["files"]["a.js"]
    file["source"] = "x = 1\n" * 2000
    for mutant in file["mutants"]:
        mutant["coveredBy"], mutant["location"]["end"]["line"] = ["1"], 2000
    api.upload(document)
    assert len(api.client.get("/api/v1/runs/1/mutants").content) < 50_000
    page = api.client.get("/runs/1/files/a.js").text
    assert page.count("<del") < 20 * 400 and "more characters" in page
    assert api.client.head("/runs/1").status_code == 200

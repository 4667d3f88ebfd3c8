"""Golden cases through upload, comparison and the pages."""

import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from playwright.sync_api import expect

from harness.reports import make_report
from harness.server.processes import add_run, serving
from mutascope.golden import check_parity, compare
from mutascope.report.model import Report


def entry(case, error=0.0, device="cpu"):
    actual = torch.ones(20, 40)
    actual[3, 1] += error
    outcome = compare({"state": {"<i>": torch.ones(20, 40)}}, {"state": {"<i>": actual}}, rtol=0, atol=0.01)
    return {"suite": "adam", "case": case, "device": device, **outcome.as_json()}


def report(day, *entries):
    return Report(
        golden=list(entries), scope={"only": "golden"}, commit=f"{day}" * 40, started=f"2026-01-0{day}"
    )


def test_cases_travel_through_upload_into_comparison(api):
    skipped = {"suite": "adam", "case": "same", "device": "cuda", "status": "skipped"}
    base = (
        entry("broken"),
        entry("nearer", 0.001),
        entry("mended", 1),
        entry("gone"),
        entry("same"),
        entry("same", 0, "cuda"),
    )
    head = (
        entry("broken", 1),
        entry("nearer", 0.006),
        entry("mended"),
        entry("fresh"),
        entry("same", 0.001),
        skipped,
    )
    (
        api.upload(report(1, *base, {"suite": "not run", "case": "a", "status": "passed"})),
        api.upload(report(2, *head)),
    )
    assert api.get("/runs/2/report")["mutascope"]["golden"] == list(head)
    changes = api.get("/runs/2/compare/1")["golden"]
    assert [(each["case"], each["change"]) for each in changes] == [
        ("broken", "regressed"),
        ("nearer", "drifted"),
        ("fresh", "new"),
        ("mended", "fixed"),
        ("gone", "removed"),
    ]
    assert (changes[1]["base"]["used"], changes[1]["head"]["used"]) == (0.1, 0.6)
    assert "Compare with run 1" in api.client.get("/runs/2").text
    assert "5 of 6 changed" in api.client.get("/runs/2/compare/1").text
    assert "2 runs, up to this one" in api.client.get("/runs/2/goldens/1").text
    assert "1 run, up to this one" in api.client.get("/runs/1/goldens/1").text


def test_shards_that_ran_the_same_case_store_it_once(api):
    for shard, error in (1, 1), (2, 0):
        part = replace(make_report({f"f{shard}.py": "x = 1\n"}), golden=[entry("a", error)], commit="c")
        api.upload(part, shard=f"{shard}/2")
    assert [case["status"] for case in api.get("/runs/1/golden")["items"]] == ["failed"]


NAMES = (
    "suite device used message test paths values path dtype shape rtol elements heat index expected status "
    "overall scale scaleLimit error errorLimit"
)
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["<i>", "Infinity", "failed", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=6)
    ),
    max_leaves=12,
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.sampled_from(NAMES.split()), JUNK, max_size=4),
    st.dictionaries(st.sampled_from(NAMES.split()), JUNK),
)
def test_any_uploaded_entry_can_be_shown(api, fields, value):
    case = {"values": [value], **fields, "case": "<i>", "status": "failed"}
    run = api.upload(Report(golden=[case], notes=[str(api.get("/projects/demo/runs")["total"])]))["id"]
    for path in "", "/goldens", "/goldens/0", "/compare/1":
        answer = api.client.get(f"/runs/{run}{path}")
        assert answer.status_code == 200 and "<i>" not in answer.text
    api.get(f"/runs/{run}/compare/1")


def test_from_a_run_to_the_element_that_moved(project, page):
    for day, error in enumerate((0, 0.004, 0.5), 1):
        add_run(
            project, report(day, entry("steady"), entry("moving", error), entry("moving", error / 2, "cuda"))
        )
    with serving(project) as url:
        page.goto(f"{url}/runs/3")
        page.get_by_role("link", name="Golden cases").click()
        page.get_by_role("link", name="Failed 2").click()
        page.get_by_role("link", name="moving").first.click()
        expect(page.locator(".value summary")).to_contain_text("state['<i>']")
        expect(page.locator("tr.past td")).to_have_text(["[3, 1]", "1.0", "1.5", "50\u00d7"])
        expect(page.locator(".heat .shade-6")).to_have_count(1)
        expect(page.locator(".drift g a")).to_have_count(6)
        page.locator(".drift .device-0 a").nth(1).click()
        expect(page.locator(".value .used")).to_have_text("40%")


def test_a_wrong_scale_in_half_precision_is_explained(project, page):
    def shrunk(x):
        return (0.9 * x.float() + 0.1 * x.detach().float()).to(x.dtype).tanh()

    outcome = check_parity(lambda x: x.tanh(), shrunk, {"x": (16, 32)}, dtype=torch.bfloat16)
    add_run(project, report(1, {"suite": "layers", "case": "tanh", "device": "cpu", **outcome.as_json()}))
    with serving(project) as url:
        page.goto(f"{url}/runs/1/goldens/0")
        failed = page.locator(".value").first
        expect(failed.locator(".told")).to_contain_text("As a whole it is 10.0% too small")
        scale = failed.locator(".overall tr.past").first
        expect(scale.locator("td")).to_contain_text(["Scale", "% too small", "2.5%", "\u00d7"])
        expect(page.locator(".value").last.locator(".overall tr.past")).to_have_count(0)

"""Optimizer checks through upload, jobs, comparison and the pages."""

import math
import random
import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from harness.reports import make_report
from harness.server.jobs import JobDriver
from harness.server.processes import add_run, serving
from mutascope.report.model import Report
from mutascope.report.sections.optimizers import CheckPlot
from mutascope_server.checks import plots
from mutascope_server.jobs import submit

SCRIPT = 'import torch\n\nif True:\n    print("<i>")\n'
PLOT = {"x": "step", "y": "loss", "log": True, "limit": 0.01}
PLOT["curves"] = [{"label": "lr 0.1", "points": [[0, 100], [50, 1], [100, 0]]}]
STATE = [
    {"scope": "per-parameter", "name": name, "shape": [4, 3], "dtype": "float32", "bytes": 4.0}
    for name in "mv"
]
TOLD = {
    "about": "a",
    "message": "off by `0.1`",
    "effect": "It jumps.",
    "script": SCRIPT,
    "test": "t",
    "tier": "opt-in",
}


def entry(target, **statuses):
    checks = [{"name": name, "status": status, **TOLD} for name, status in statuses.items()]
    checks.append({"name": "state", "status": "passed", "built": "O(params)", "state": STATE, "plot": PLOT})
    return {"target": target, "kind": "optimizer", "suite": "all", "device": "cpu", "checks": checks}


def report(day, *entries):
    return Report(optimizers=list(entries), scope={"only": "optim"}, started=f"2026-01-0{day}")


def test_checks_are_compared_with_the_last_run_that_has_the_same_targets(api):
    api.upload(report(1, entry("m:A", resume="passed", closure="failed"), entry("m:B", resume="passed")))
    api.upload(report(2, entry("m:Other")))
    api.upload(make_report({"a.py": "x = 1\n"}, started="2026-01-03"))
    api.upload(report(4, entry("m:A", resume="passed", closure="passed"), entry("m:B", resume="failed")))
    names = {"suite": "all", "device": "cpu"}
    assert api.get("/runs/4/compare/1")["optimizers"] == [
        {
            "change": "regressed",
            "target": "m:B",
            "check": "resume",
            "base": "passed",
            "head": "failed",
            **names,
        },
        {"change": "fixed", "target": "m:A", "check": "closure", "base": "failed", "head": "passed", **names},
    ]
    for path, text in {
        "/projects/demo": '"/runs/4/optimizers">Optimizer checks',
        "/runs/3/optimizers": "mutascope optim torch.optim:Adam",
        "/runs/4": "Compare with run 1",
        "/runs/4/compare/1": "2 of 5 changed",
        "/runs/4/optimizers": "resume failed (was passed)",
        "/runs/4/optimizers/0": "1 change since run 1",
    }.items():
        assert text in api.client.get(path).text, path
    for query, rows in {
        "": "10",
        "check=closure": "0",
        "name=M:a": "0",
        "show=failed": "1",
        "show=passed&check=resume": "0",
        "show=waived": "",
    }.items():
        text = api.client.get(f"/runs/4/optimizers?{query}").text
        assert re.findall(r'href="/runs/4/optimizers/(\d)"', text) == list(rows), query
    assert api.client.get("/runs/4/optimizers?show=fail").status_code == 400
    assert api.client.get("/runs/4/optimizers/2").status_code == 404


def test_shards_that_checked_the_same_target_store_it_once(api):
    for shard, status in (1, "failed"), (2, "passed"):
        part = make_report({f"f{shard}.py": "x = 1\n"}, commit="c")
        api.upload(replace(part, optimizers=[entry("m:A", resume=status)]), shard=f"{shard}/2")
    assert api.get("/runs/1/optimizers")["items"] == [entry("m:A", resume="failed")]


def test_a_cancelled_job_keeps_a_run_that_has_only_optimizers(api, engine):
    driver = JobDriver(engine)
    driver.plan = Report(scope={"only": "optim"})
    job = driver.planned(node := driver.node(), kinds=["optim"])
    driver.shard(node, optimizers=[entry("m:A", resume="failed"), entry("m:A", resume="skipped")])
    driver.do(submit.cancel, job, "test")
    assert driver.report(job).optimizers == [entry("m:A", resume="failed")]
    assert "Optimizer checks</a>: 1 failed, 1 passed" in api.client.get(f"/jobs/{job}").text


ODD = (
    None,
    True,
    -1,
    0,
    5e-324,
    1e300,
    -1e308,
    10**400,
    math.nan,
    "Infinity",
    "<i>`<i>`",
    '"<i>\0' * 6000,
    [],
    {},
    [[]],
)


def spoiled(value, chance, dice):
    if dice.random() < chance:
        return dice.choice(ODD)
    if isinstance(value, dict):
        return {name: spoiled(item, chance, dice) for name, item in value.items()}
    return [spoiled(item, chance, dice) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_any_uploaded_entry_can_be_shown(api):
    dice, fields = random.Random(0), TOLD | {"waived": "known", "built": "b", "plot": PLOT, "state": STATE}
    for day in 1, 2:
        entries = [
            {name: dice.choice(ODD) for name in ("kind", "suite", "device") if number}
            | {"target": "<i>", "checks": []}
            for number in range(8)
        ]
        for each in entries[:-1] * 8:
            check = {name: spoiled(value, 0.2, dice) for name, value in fields.items()}
            status = dice.choice(("passed", "failed", "warned", "skipped"))
            each["checks"].append(check | {"name": dice.choice(("", "<i>", "a b")), "status": status})
        api.upload(report(day, *entries))
    for path in "", "/compare/1", "/optimizers?name=<i>&check=<i>", *(f"/optimizers/{n}" for n in range(8)):
        answer = api.client.get(f"/runs/2{path}")
        assert answer.status_code == 200 and "<i>" not in answer.text, path
    assert api.get("/runs/2/compare/1")["optimizers"]


def test_a_log_axis_has_a_place_for_zero_and_marks_where_a_curve_is_lost():
    lost = {"label": "lr 9", "points": [[0, 100], [50, "NaN"], [100, "Infinity"]]}
    plot = plots.plot_of(CheckPlot.or_empty(PLOT | {"curves": [*PLOT["curves"], lost]}))
    xs, ys = dict(plot.x_ticks), dict(plot.y_ticks)
    assert list(ys) == ["100", "10", "1", "0.1", "0.01", "0"] and plot.limit == ("0.01", ys["0.01"])
    assert plot.curves[0].stretches == [[(xs["0"], plots.TOP), (223, ys["1"]), (xs["100"], plots.BOTTOM)]]
    assert [curve.lost_at for curve in plot.curves] == [None, 223]


def test_any_numbers_are_drawn_within_the_axes():
    numbers = (0, 5e-324, -5e-324, 1e-300, 3e-300, 1, 1 + 1e-15, -3, 1e300, -1e300)
    for is_log, a, b in ((is_log, a, b) for is_log in (True, False) for a in numbers for b in numbers):
        plot = plots.plot_of(CheckPlot.or_empty({"log": is_log, "curves": [{"points": [[a, a], [b, b]]}]}))
        spots = [spot for stretch in plot.curves[0].stretches for spot in stretch]
        assert all(plots.LEFT <= x <= plots.RIGHT and plots.TOP <= y <= plots.BOTTOM for x, y in spots), (
            a,
            b,
        )
        assert 2 <= len(plot.x_ticks) <= 7 and 2 <= len(plot.y_ticks) <= 7, (a, b)


def test_from_a_run_to_the_script_that_reproduces_a_failure(project, page):
    many = {f"check-{number}": "passed" for number in range(28)}
    add_run(project, report(1, entry("m:Sound", **many), entry("m:Broken", resume="failed", fused="skipped")))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 390, "height": 800})
    with serving(project) as url:
        page.goto(f"{url}/runs/1")
        page.get_by_role("link", name="Optimizer checks").click()
        expect(page.locator(".matrix tbody th")).to_have_text(["m:Broken in all", "m:Sound in all"])
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.get_by_role("link", name="resume failed").click()
        expect(page.locator(".flaw:target dd")).to_have_text(["off by 0.1", "It jumps."])
        expect(page.locator(".plot > svg polyline")).to_have_count(1)
        expect(page.locator(".state tfoot .count")).to_have_text("8")
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()") == SCRIPT
        assert page.evaluate("document.documentElement.scrollWidth") == 390

"""Each optimizer check finds its planted bug, and none fails a correct target."""

import tomllib

import pytest

from harness import ROOT
from harness.optimizers import declare, optim, run_scripts, with_status
from mutascope.optim.catalogue import CHECKS

BUGS = tomllib.loads((ROOT / "tests/cases/optim_zoo/expected.toml").read_text())
REFERENCE = {"reference": "torch.optim:AdamW"}


def bug_suites(**more):
    return {
        f"{target} {bug} {check}": {"target": target, "arguments": {"bug": bug}, "checks": check, **more}
        | (REFERENCE if check == "reference" else {})
        for target, rows in BUGS.items()
        for bug, check, _, _ in rows
    }


def check_bugs(zoo, **more):
    found = optim(declare(zoo, bug_suites(**more)), "--jobs=1", code=1)
    rows = [(found[f"{target} {row[0]} {row[1]}"][row[1]], *row) for target in BUGS for row in BUGS[target]]
    assert not [
        (bug, check["status"], check.get("message"))
        for check, bug, _, status, words in rows
        if check["status"] != status or words not in check["message"]
    ]
    told = [(bug, check) for check, bug, _, status, _ in rows if status != "skipped"]
    assert all(check["effect"] and len(check["script"].splitlines()) < 90 for _, check in told)
    scripts = [check["script"] for _, check in told]
    mended = [script.replace(repr(bug), "''") for script, (bug, _) in zip(scripts, told, strict=True)]
    endings = run_scripts(zoo, scripts + mended)
    assert not [
        bug for (bug, _), ending in zip(told, endings, strict=False) if not ending or "NameError" in ending
    ]
    # The learning rate that was found for the buggy optimizer may not suit the repaired one.
    left = {bug: ending for (bug, _), ending in zip(told, endings[len(told) :], strict=True) if ending}
    assert left.keys() <= {"ascends"}, left


def test_each_bug_is_found_explained_and_reproduced_by_its_script(zoo):
    check_bugs(zoo)


def right_suites(**more):
    suites = {
        "adam": {"target": "optimizers:Adam", "enable": "all", **REFERENCE},
        "others": {"target": ["optimizers:SGD", "optimizers:RMSprop"], "checks": "effects"},
        "scheduler": {"target": "kin:Warmup"},
        "scaler": {"target": "kin:HalfOptimizer"},
        "torch's scaler": {"target": "torch.amp:GradScaler"},
        "swa": {"target": "kin:SWA", "expect": {"form": "mean"}},
        "ema": {"target": "kin:EMA"},
    }
    return {name: fields | {"strict": True, **more} for name, fields in suites.items()}


def test_right_targets_pass_and_refusals_are_skips(zoo):
    others = {
        "picky": {"target": "optimizers:Picky"},
        "wrapper": {
            "target": "optimizers:Lookahead",
            "wraps": "torch.optim:RMSprop",
            "checks": ["convergence", "resume"],
        },
        "styles": {"target": ["optimizers:Clipped", "optimizers:Old"], "checks": "steps"},
        "factory": {"target": "optimizers:make", "checks": "convergence"},
    }
    found = optim(declare(zoo, right_suites() | others), "--jobs=1")
    skips = with_status(found, "skipped")
    assert {name for suite, name in skips if suite == "adam"} == {"fused", "convergence-sparse"}
    assert not [key for key in skips if key[0] in ("scheduler", "scaler", "swa", "factory", "styles")]
    assert "only one parameter group" in skips["picky", "add-param-group"]
    assert "only 2D" in found["picky"]["shapes"]["message"]
    assert found["picky"]["steps"]["message"] == "It needs a closure and named groups."
    assert found["wrapper"]["steps"]["built"] == "Lookahead(torch.optim.RMSprop(params))"
    assert found["wrapper"]["convergence"]["status"] == found["factory"]["convergence"]["status"] == "passed"

    adam = found["adam"]
    assert [(row["name"], row.get("shape"), row["bytes"]) for row in adam["state"]["state"]] == [
        ("step", None, 0),
        ("m", [6, 4], 4),
        ("v", [6, 4], 4),
    ]
    assert adam["convergence"]["plot"]["curves"][-1]["points"][-1][1] <= 0.01
    assert [curve["label"] for curve in adam["reference"]["plot"]["curves"]] == ["weights", "step", "m", "v"]
    ran = {name for checks in found.values() for name in checks}
    assert {check.name for checks in CHECKS.values() for check in checks} - ran == {"golden", "devices"}


def test_declared_state_is_held_to(zoo):
    declared = [
        ({"shared": False, "per-parameter": True, "values": {"step": 2000, "lr": 1e-3}, "steps": 2000}, "8"),
        ({"shared": True}, "It has no shared state"),
        ({"per-parameter": False}, "declared to have none: m, step, v"),
        ({"values": {"step": 21}}, "After 20 steps, 'step' is 20 instead of 21"),
        ({"values": {"steps": 20}}, "The state has no 'steps'"),
    ]
    suites = {
        words: {"target": "optimizers:Adam", "checks": "state", "expect": expect}
        for expect, words in declared
    }
    found = optim(declare(zoo, suites), "--jobs=1", code=1)
    assert all(words in found[words]["state"]["message"] for words in suites)
    assert [checks["state"]["status"] for checks in found.values()] == ["passed", *["failed"] * 4]


def test_nothing_in_torch_fails(zoo):
    found = optim(zoo, "torch.optim")
    passed = {target for target, name in with_status(found, "passed") if name == "resume"}
    assert passed == found.keys() and len(found) >= 31
    assert {checks["effects"]["status"] for checks in found.values() if "effects" in checks} == {"passed"}
    assert {
        "torch.optim:LBFGS",
        "torch.optim:SparseAdam",
        "torch.optim.lr_scheduler:ChainedScheduler",
    } <= passed


@pytest.mark.gpu
def test_on_a_gpu(zoo):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    found = optim(declare(zoo, right_suites(devices="cuda")))
    assert found["adam"]["devices"]["status"] == found["torch's scaler"]["overflow"]["status"] == "passed"
    assert found["adam"]["state"]["state"][1]["device"] == "cuda"
    check_bugs(zoo, devices="cuda")

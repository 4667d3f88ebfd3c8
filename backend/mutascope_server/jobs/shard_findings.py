"""Which of the shards' findings hold for the whole job."""

from collections import defaultdict

from mutascope.engine.gpu_needs import is_failure_for_lack
from mutascope.report.findings import Finding, is_set_aside
from mutascope_server.store.job_tables import CPU, State, Task

_SKIPPED = "always-skipped"


def standing(shards: list[Task], got_gpu: bool) -> list[Finding]:
    """With repeats, but a test is set aside for one reason only."""
    skipped = _skipped(shards)
    aside: dict[str, Finding] = {}
    others = []
    for shard in shards:
        for finding in shard.summary.get("findings", []):
            test = finding["test"]
            if not is_set_aside(finding):
                if finding["rule"] != _SKIPPED or all(
                    test in tests for tests in skipped[shard.kind].values()
                ):
                    others.append(finding)
            elif got_gpu and shard.queue == CPU and is_failure_for_lack(finding["message"], has_none=True):
                continue
            elif finding["rule"] == "flaky" or aside.get(test, finding)["rule"] != "flaky":
                aside[test] = finding
    return [*aside.values(), *others]


def _skipped(shards: list[Task]) -> dict[str, dict[str, set[str]]]:
    """By kind and by each queue that ran it. A test that ran with or without a GPU is not always skipped."""
    found: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for shard in shards:
        if shard.state == State.DONE and "findings" in shard.summary:
            tests = (each["test"] for each in shard.summary["findings"] if each["rule"] == _SKIPPED)
            found[shard.kind].setdefault(shard.queue, set()).update(tests)
    return found

"""Runs the tests that reach survivors, and collects the calls that they make."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.patched_suite import PatchedSuite
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.fix import call_sites
from mutascope.fix.cases import ReplayCase, read_call, read_value, step_of
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import CaptureEntry, CaptureOrder
from mutascope.probe.protocol import Event

#: The most tests that are run for one mutated file, and the most parameter sets of one test function.
_PER_FILE, _PER_FUNCTION = 200, 24


@dataclass
class Captured:
    cases: list[ReplayCase] = field(default_factory=list)
    #: A function's name and why its call could not be captured, by its file and first line.
    skipped: dict[tuple[str, int], tuple[str, str]] = field(default_factory=dict)
    #: `sys.path` as the tests had it.
    path: list[str] = field(default_factory=list)

    def add(self, seen: CaptureEntry) -> None:
        if "reason" in seen:
            self.skipped.setdefault((seen["path"], seen["line"]), (seen["name"], seen["reason"]))
            return
        calls = [read_call(seen["call"])]
        if stepper := seen.get("stepper"):  # replay an optimizer's step even if no test calls it
            calls.append(step_of(read_value(stepper)))
        self.cases += [ReplayCase(call, seen["is_outer"], seen["test"], seen["test_class"]) for call in calls]


def capture(pool: SlotPool, suite: Suite, survivors: Sequence[Candidate], seconds: float) -> Captured:
    """`seconds` is the time for the tests, and again for the functions that they do not call."""
    wanted: dict[str, set[int]] = {each.source.path: set() for each in survivors}
    for each in survivors:
        wanted[each.source.path].update(scope[0] for scope in each.placement.scopes)
    found = Captured()

    def listen(event: Event) -> None:
        if event["event"] == "begin":
            pool.progress.detail(event["id"])
        elif event["event"] == "searched":
            found.path = event["path"]
        elif event["event"] == "call":
            found.add(event["entry"])

    # The functions that no test calls are called after the last test, so there has to be one.
    tests = _tests(suite, survivors) or set(sorted(suite.tests.values(), key=lambda test: test.seconds)[:1])
    # A mutated constant may affect any function, so capture calls in all files that its tests run.
    for path in {each.source.path for each in survivors if not each.placement.scopes}:
        if not any(path in test.seen.lines for test in tests):
            wanted |= {other: set() for test in tests for other in test.seen.lines if other not in wanted}
    keys = tuple(test.key for test in with_support(list(suite.tests.values()), tests))
    functions = {path: sorted(lines) for path, lines in wanted.items()}
    texts = {each.source.path: each.source.text for each in survivors}
    ways = {
        path: call_sites.with_callers(texts[path], lines) if path in texts else []
        for path, lines in wanted.items()
    }
    files = (file.data for path, file in pool.inventory.files.items() if path.endswith(".py"))
    called = {
        name
        for each in survivors
        if not each.mutant.covered_by
        for name in each.placement.function.split(".")
    }
    order: CaptureOrder = {
        "functions": functions,
        "ways": ways,
        "passed": call_sites.passed(texts.values(), called, files),
        "seconds": seconds,
    }
    unpatched = PatchedSuite(pool, suite, {}, None)
    unpatched.run(pool.slot(), keys, None, Mode.COLD, stop=False, capture=order, listen=listen)
    return found


def _tests(suite: Suite, survivors: Sequence[Candidate]) -> set[Test]:
    """Choose the tests to capture from. Those that compile code are left out, as a tracer disturbs them."""
    traced = [test for test in suite.tests.values() if test.key not in suite.untraced]
    usable = [test for test in traced if not test.seen.sources]
    chosen: set[Test] = set()
    for path in dict.fromkeys(each.source.path for each in survivors):
        turns: dict[str, int] = defaultdict(int)
        seen: set[frozenset[int]] = set()
        ranked = []
        running = [test for test in usable if path in test.seen.lines]
        for test in running or (usable if path in suite.at_import.lines else []):
            turns[test.name] += 1
            lines = frozenset(test.seen.lines.get(path, ()))
            if lines not in seen or turns[test.name] <= _PER_FUNCTION:
                ranked.append((lines in seen, turns[test.name], test.rank, test))
            seen.add(lines)
        chosen.update(test for *_, test in sorted(ranked)[:_PER_FILE])
    return chosen

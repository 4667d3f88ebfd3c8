"""Runs the tests that reach survivors, and collects the calls that they make."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.patched_suite import PatchedSuite
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.fix.cases import ReplayCase, read_call, read_value, step_of
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import CaptureEntry
from mutascope.probe.protocol import Event

#: The most tests that are run for one mutated file, and the most parameter sets of one test function.
_PER_FILE, _PER_FUNCTION = 200, 24


@dataclass
class Captured:
    cases: list[ReplayCase] = field(default_factory=list)
    #: Why a function's calls could not be captured, keyed by its name, and by its file and first line.
    skipped: dict[str, str] = field(default_factory=dict)
    skipped_at: dict[tuple[str, int], str] = field(default_factory=dict)
    #: `sys.path` as the tests had it.
    path: list[str] = field(default_factory=list)

    def add(self, seen: CaptureEntry) -> None:
        if "reason" in seen:
            self.skipped.setdefault(seen["name"], seen["reason"])
            self.skipped_at.setdefault((seen["path"], seen["line"]), seen["reason"])
            return
        calls = [read_call(seen["call"])]
        if stepper := seen.get("stepper"):  # replay an optimizer's step even if no test calls it
            calls.append(step_of(read_value(stepper)))
        self.cases += [ReplayCase(call, seen["is_outer"], seen["test"]) for call in calls]


def capture(pool: SlotPool, suite: Suite, survivors: Sequence[Candidate]) -> Captured:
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

    tests = _tests(suite, survivors)
    # A mutated constant may affect any function, so capture calls in all files that its tests run.
    for path in {each.source.path for each in survivors if not each.placement.scopes}:
        if not any(path in test.seen.lines for test in tests):
            wanted |= {other: set() for test in tests for other in test.seen.lines if other not in wanted}
    keys = tuple(test.key for test in with_support(list(suite.tests.values()), tests))
    functions = {path: sorted(lines) for path, lines in wanted.items()}
    unpatched = PatchedSuite(pool, suite, {}, None)
    unpatched.run(pool.slot(), keys, None, Mode.COLD, stop=False, capture=functions, listen=listen)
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

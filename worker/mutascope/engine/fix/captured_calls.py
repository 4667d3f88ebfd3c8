"""Runs the tests that reach survivors, and collects the calls that they make."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mutascope.engine.execution.probe_process import Message
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.patched_suite import PatchedSuite
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.engine.progress import Progress
from mutascope.fix.cases import ReplayCase, read_call, read_value, step_of
from mutascope.mutate.generate import Candidate

#: Of the tests that run one file, and of the parameters of one test function.
_PER_FILE, _PER_FUNCTION = 200, 24


@dataclass
class Captured:
    cases: list[ReplayCase] = field(default_factory=list)
    #: A function's name to the reason, and the same by its file and first line.
    skipped: dict[str, str] = field(default_factory=dict)
    skipped_at: dict[tuple[str, int], str] = field(default_factory=dict)
    #: `sys.path` as the tests had it.
    path: list[str] = field(default_factory=list)


def capture(pool: SlotPool, suite: Suite, survivors: Sequence[Candidate], progress: Progress) -> Captured:
    wanted: dict[str, set[int]] = {each.source.path: set() for each in survivors}
    for each in survivors:
        wanted[each.source.path].update(scope[0] for scope in each.placement.scopes)
    found = Captured()

    def listen(event: Message) -> None:
        if event["event"] == "begin":
            progress.detail(event["id"])
        elif event["event"] == "searched":
            found.path = event["path"]
        elif event["event"] == "call" and "reason" in event:
            found.skipped.setdefault(event["name"], event["reason"])
            found.skipped_at.setdefault((event["path"], event["line"]), event["reason"])
        elif event["event"] == "call":
            calls = [read_call(event["call"])]
            if stepper := event.get("stepper"):  # it is stepped whether or not a test does so
                calls.append(step_of(read_value(stepper)))
            found.cases += [ReplayCase(call, event["is_outer"], event["test"]) for call in calls]

    tests = _tests(suite, survivors)
    # For a constant, any function may do.
    for path in {each.source.path for each in survivors if not each.placement.scopes}:
        if not any(path in test.seen.lines for test in tests):
            wanted |= {other: set() for test in tests for other in test.seen.lines if other not in wanted}
    keys = tuple(test.key for test in with_support(list(suite.tests.values()), tests))
    options = {"capture": {path: sorted(lines) for path, lines in wanted.items()}, "listen": listen}
    PatchedSuite(pool, suite, {}, None).run(pool.slot(), keys, None, Mode.COLD, stop=False, **options)
    return found


def _tests(suite: Suite, survivors: Sequence[Candidate]) -> set[Test]:
    """A tracer would disturb a compiler, or be left behind by one."""
    usable = [
        test for test in suite.tests.values() if test.key not in suite.untraced and not test.seen.sources
    ]
    chosen: set[Test] = set()
    for path in dict.fromkeys(each.source.path for each in survivors):
        turns: dict[str, int] = defaultdict(int)
        seen: set[frozenset[int]] = set()
        ranked = []
        running = [test for test in usable if path in test.seen.lines]
        for test in running or usable * (path in suite.at_import.lines):
            turns[test.name] += 1
            lines = frozenset(test.seen.lines.get(path, ()))
            if lines not in seen or turns[test.name] <= _PER_FUNCTION:
                ranked.append((lines in seen, turns[test.name], test.rank, test))
            seen.add(lines)
        chosen.update(test for *_, test in sorted(ranked)[:_PER_FILE])
    return chosen

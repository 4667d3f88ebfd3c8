"""Finds the tests that a mutant cannot affect, since its expression always has the original's value there.

One run of the original answers this for all mutants. `probe.same_values` compares the values.
"""

import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mutascope.diagnose.changed_expressions import changed_expressions
from mutascope.diagnose.edit_site import Wrapping, with_wrappings
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, RunOptions, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.plan import Plan, is_free
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.mutate.generate import Candidate
from mutascope.probe.follow_protocol import SiteSummary
from mutascope.probe.protocol import CACHES, Alternative, SameValue
from mutascope.probe.same_values.checker import NAME
from mutascope.syntax.source import SourceFile
from mutascope.syntax.spans import NodeSpans, Span

#: The share of the tests of all mutants that the check is expected to spare.
_SPARED = 0.1
#: The seconds that it takes to prepare the check for one mutant.
_PREPARING_SECONDS = 0.001

#: For each test that a mutant cannot affect, the expressions that have shown this, and what they did there.
Unaffected = dict[Test, dict[Span, SiteSummary]]
#: What one run of a test has shown, by the numbers of the sites that it has evaluated.
_Seen = dict[int, SameValue]


class _Question(NamedTuple):
    """Whether a site always agrees with the alternative of this number."""

    span: Span
    site: int
    number: int

    def is_same_in(self, seen: _Seen) -> bool:
        return self.site not in seen or self.number in seen[self.site]["agreeing"]

    def summary(self, seen: _Seen) -> SiteSummary:
        found = seen.get(self.site)
        return {
            "hits": found["hits"] if found else 0,
            "always": found["always"] if found else "",
            "obstacle": "",
        }


class SameValueCheck:
    """Call `run` if it `saves_time`, and then `finish`. Only pure tests that need no other are skipped."""

    def __init__(
        self,
        pool: SlotPool,
        suite: Suite,
        config: RunConfig,
        plans: Mapping[Candidate, Plan],
        to_run_alone: Collection[Test],
    ) -> None:
        self._pool, self._suite, self._config = pool, suite, config
        plans = {each: plan for each, plan in plans.items() if _may_skip_tests(suite, each, plan)}
        uses = Counter(test for plan in plans.values() for test in plan.reachers)
        tried = set(to_run_alone)
        self._tests = {test for test in uses if (test.alone or test in tried) and test.writes <= {CACHES}}
        last = max((test.rank for test in self._tests), default=-1)
        self._suite_prefix = list(suite.tests.values())[: last + 1]
        cost = sum(test.seconds for test in self._suite_prefix) + _PREPARING_SECONDS * len(plans)
        cost += sum(suite.overhead + test.seconds for test in self._tests_that_may_inherit())
        self.saves_time = _SPARED * sum(uses[test] * test.seconds for test in self._tests) > cost
        self._questions, self._options = _instrument(list(plans) if self.saves_time else [])
        self._seen: dict[Test, list[_Seen]] = {}

    def _tests_that_may_inherit(self) -> list[Test]:
        """The tests that may take results from earlier ones, and compute them only when they run alone."""
        from_first_writer = itertools.dropwhile(
            lambda test: test.is_pure and not (test.writes or test.sets_up), self._suite_prefix
        )
        return [test for test in list(from_first_writer)[1:] if test in self._tests]

    def run(self, slot: Slot) -> None:
        """Run the tests in their places in the suite. Other slots may be in use meanwhile."""
        self._seen = {test: [seen] for test, seen in self._run(slot, self._suite_prefix).items()}

    def finish(self, plans: Mapping[Candidate, Plan]) -> dict[Candidate, Unaffected]:
        """`plans` has the mutants that are yet to be judged, with all that is now known about the tests."""
        if not self._seen:
            return {}
        plans = {each: plan for each, plan in plans.items() if _may_skip_tests(self._suite, each, plan)}
        self._seen = {
            test: own for test, own in self._seen.items() if test in self._tests and is_free([test])
        }

        def run_alone(slot: Slot, test: Test) -> None:
            if alone := self._run(slot, [test]):
                self._seen[test].append(alone[test])
            else:
                del self._seen[test]

        promising = set[Test]().union(*(self._unaffected(*each) for each in plans.items()))
        self._pool.each([test for test in self._tests_that_may_inherit() if test in promising], run_alone)
        return {candidate: self._unaffected(candidate, plan) for candidate, plan in plans.items()}

    def _unaffected(self, candidate: Candidate, plan: Plan) -> Unaffected:
        found: Unaffected = {}
        for test in filter(self._seen.__contains__, plan.reachers):
            runs = self._seen[test]
            for question in self._questions.get(candidate, ()):
                if all(map(question.is_same_in, runs)):
                    found.setdefault(test, {})[question.span] = question.summary(runs[0])
        return found

    def _run(self, slot: Slot, tests: Sequence[Test]) -> dict[Test, _Seen]:
        """What the tests have shown, up to the first that did not end as usual."""
        found: dict[Test, _Seen] = {}
        with contextlib.suppress(ProbeLost, ForkUnsafe):
            attempt = slot.attempt(Mode.WARM, self._config, [test.key for test in tests], **self._options)
            for test, result in zip(tests, attempt.results, strict=False):
                if (result.key, result.outcome) != (test.key, test.outcome):
                    break
                found[test] = {each["site"]: each for each in result.same_values}
        return found


def _may_skip_tests(suite: Suite, candidate: Candidate, plan: Plan) -> bool:
    """An impure test has to run anyway, and one that reads the source sees the edit whatever its value."""
    if suite.mode is not Mode.WARM or suite.all_tests or suite.has_closing_hooks:
        return False
    if plan.is_static or plan.final_mode is not Mode.WARM or candidate.placement.is_default:
        return False
    traces = (seen for test in plan.reachers for seen in (test.seen, test.alone) if seen)
    reads_file = (candidate.source.path in seen.sources for seen in traces)
    return bool(plan.reachers) and all(test.is_pure for test in plan.reachers) and not any(reads_file)


def _instrument(candidates: Sequence[Candidate]) -> tuple[dict[Candidate, list[_Question]], RunOptions]:
    """Returns what to ask for each mutant, and the options of a run that answers it."""
    by_source: dict[SourceFile, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_source[candidate.source].append(candidate)
    questions: dict[Candidate, list[_Question]] = defaultdict(list)
    sites: list[list[Alternative]] = []
    edits = {}
    for source, own in by_source.items():
        tree, numbers = NodeSpans(source.text), dict[Span, int]()
        for candidate in own:
            for span, original, mutated, is_condition in changed_expressions(candidate, tree):
                site = numbers.setdefault(span, len(sites))
                if site == len(sites):
                    sites.append([])
                questions[candidate].append(_Question(span, site, len(sites[site])))
                sites[site].append({"original": original, "mutated": mutated, "is_condition": is_condition})
        edits[source.path] = with_calls(source.text, numbers).encode(source.encoding)
    return questions, {
        "edits": edits,
        "swap": [{"path": path, "defaults_of": []} for path in edits],
        "alternatives": sites,
    }


def with_calls(text: str, sites: Mapping[Span, int]) -> str:
    """The source in which each of these expressions first calls the checker, which returns None."""
    wrappings = (Wrapping(span, f"({NAME}({site}) or (", "))") for span, site in sites.items())
    return with_wrappings(text, wrappings)

"""Finds the tests that a mutant cannot affect, since its expression always has the original's value there.

One run of the original answers this for all mutants. `probe.same_values` compares the values.
"""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mutascope.diagnose.changed_expressions import changed_expressions
from mutascope.diagnose.edit_site import spliced
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import ForkUnsafe, RunConfig, RunOptions, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.plan import Plan, is_free
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.mutate.generate import Candidate
from mutascope.probe.follow_protocol import SiteSummary
from mutascope.probe.protocol import Alternative, SameValue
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


def find_unaffected(
    pool: SlotPool, suite: Suite, config: RunConfig, plans: Mapping[Candidate, Plan]
) -> dict[Candidate, Unaffected]:
    """Only tests that are pure and can run in any order are looked at, and only if that should save time."""
    plans = {each: plan for each, plan in plans.items() if _may_skip_tests(suite, each, plan)}
    tests = {test for plan in plans.values() for test in plan.reachers if is_free([test])}
    selections = _selections(suite, tests)
    cost = sum(suite.overhead + test.seconds for selection in selections for test in selection)
    work = sum(test.seconds for plan in plans.values() for test in plan.reachers if test in tests)
    if _SPARED * work <= cost + _PREPARING_SECONDS * len(plans):
        return {}
    pool.progress.stage("Finding the tests in which a mutant changes no value")
    questions, options = _instrument(list(plans))
    runs: list[dict[Test, _Seen]] = []
    pool.each(selections, lambda slot, selection: runs.append(_run(slot, suite, config, selection, options)))
    seen_in = {test: [run[test] for run in runs if test in run] for test in tests}
    needed = {test: sum(test in selection for selection in selections) for test in tests}
    found: dict[Candidate, Unaffected] = defaultdict(dict)
    for candidate, own in questions.items():
        for test in plans[candidate].reachers:
            if test in tests and len(seen_in[test]) == needed[test]:
                same = [each for each in own if all(map(each.is_same_in, seen_in[test]))]
                if same:
                    found[candidate][test] = {each.span: each.summary(seen_in[test][0]) for each in same}
    return dict(found)


def _may_skip_tests(suite: Suite, candidate: Candidate, plan: Plan) -> bool:
    """An impure test has to run anyway, and one that reads the source sees the edit whatever its value."""
    if suite.mode is not Mode.WARM or suite.all_tests or suite.has_closing_hooks:
        return False
    if plan.is_static or plan.final_mode is not Mode.WARM or candidate.placement.is_default:
        return False
    traces = (seen for test in plan.reachers for seen in (test.seen, test.alone) if seen)
    is_read = any(candidate.source.path in seen.sources for seen in traces)
    return bool(plan.reachers) and not is_read and all(test.is_pure for test in plan.reachers)


def _selections(suite: Suite, tests: set[Test]) -> list[Sequence[Test]]:
    """The tests run in their place in the suite. One that may inherit results there also runs by itself."""
    everything = list(suite.tests.values())
    in_place = everything[: 1 + max((test.rank for test in tests), default=-1)]
    later = itertools.dropwhile(lambda test: test.is_pure and not (test.writes or test.sets_up), in_place)
    return [in_place, *([test] for test in list(later)[1:] if test in tests)]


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
    insertions = []
    for (start, end), site in sites.items():
        insertions += [((start, 1, -end), f"({NAME}({site}) or ("), ((end, 0, 0), "))")]
    return spliced(text, (((at, at), added) for (at, *_), added in sorted(insertions)))


def _run(
    slot: Slot, suite: Suite, config: RunConfig, tests: Sequence[Test], options: RunOptions
) -> dict[Test, _Seen]:
    """What the tests have shown, up to the first that did not end as usual."""
    found: dict[Test, _Seen] = {}
    with contextlib.suppress(ProbeLost, ForkUnsafe):
        attempt = slot.attempt(Mode.WARM, config, [test.key for test in tests], **options)
        for test, result in zip(tests, attempt.results, strict=False):
            if (result.key, result.outcome) != (test.key, test.outcome):
                break
            found[test] = {each["site"]: each for each in result.same_values}
    return found

"""The runs that record the original and compare survivors with it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from mutascope.diagnose.edit_site import EditSite, watched_mutant, watched_original
from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunOptions, Slot
from mutascope.engine.following.survivor import COLLECTION, DISTURBED, ELSEWHERE, Group, Survivor
from mutascope.engine.judging.controls import Controls
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.probe.follow_protocol import FollowedFunction, FollowOrder, FollowResult
from mutascope.probe.following.known_words import words_in
from mutascope.syntax.queries import first_line

Recording = Literal["first", "second"]


class FollowingRuns:
    def __init__(self, suite: Suite, controls: Controls) -> None:
        self._suite, self._controls = suite, controls

    def record(self, slot: Slot, group: Group, which: Recording) -> Attempt:
        """Runs the original on all tests that the group's survivors need."""
        tests = sorted(
            {test for each in group.survivors for test in each.pending}, key=lambda test: test.rank
        )
        options = _options(group, group.survivors, is_mutated=False)
        options["follow"]["record"] = which
        return self._run(slot, group, group.survivors, tests, options)

    def take_records(self, group: Group, first: Attempt, second: Attempt) -> None:
        """Tells each survivor what its site did, and leaves out the tests that cannot be compared."""
        results, again = self._results(first), self._results(second)
        inputs = first.done.get("inputs", {}) if first.done else {}
        for survivor in group.survivors:
            site = str(survivor.number)
            summaries = ((key, result["sites"].get(site)) for key, result in results.items())
            survivor.recorded = {key: summary for key, summary in summaries if summary}
            if facts := inputs.get(_function_name(survivor.site)):
                survivor.trail["inputs"] = facts
            survivor.take_known(list(survivor.pending))
            for test in list(survivor.pending):
                if test.key not in results or test.key not in again:
                    survivor.give_up([test], DISTURBED)
                elif _runs_elsewhere(survivor, test, results[test.key]):
                    survivor.give_up([test], ELSEWHERE)
                elif (
                    survivor.site.is_wrapped and not survivor.is_static and test.key not in survivor.recorded
                ):
                    survivor.take(test, {})  # it never gets to the expression, so the mutant changes nothing

    def compare(self, slot: Slot, group: Group, survivor: Survivor, tests: Sequence[Test]) -> None:
        """Runs one mutant, until its change reaches a test."""
        attempt = self._run(slot, group, [survivor], tests, _options(group, [survivor], is_mutated=True))
        results = self._results(attempt)
        for key, result in results.items():
            survivor.take(self._suite.tests.get(key), result)
        if survivor.is_open:
            survivor.give_up(tests, DISTURBED)

    def compare_together(
        self, slot: Slot, group: Group, batch: list[Survivor], tests: Sequence[Test]
    ) -> list[Survivor]:
        """Runs several mutants at once, until anything differs. Returns those that this puts no blame on.

        Up to the first difference, each of them gets the values that it would get alone.
        """
        options = _options(group, batch, is_mutated=True)
        options["follow"]["stops_at_any"] = True
        for key, result in self._results(self._run(slot, group, batch, tests, options)).items():
            if differences := result["differences"]:
                first = differences[0]
                is_at_site = first["level"] == "expression"
                return [each for each in batch if is_at_site and str(each.number) != first["place"]]
            for survivor in batch:
                survivor.take(self._suite.tests.get(key), result)
        return []

    def _run(
        self, slot: Slot, group: Group, survivors: list[Survivor], tests: Sequence[Test], options: RunOptions
    ) -> Attempt:
        keys = tuple(test.key for test in group.to_run(tests))
        mode = max(self._suite.mode, Mode.COLD if any(each.is_static for each in survivors) else Mode.WARM)
        may_reuse_fork = "record" not in options["follow"]
        try:
            while (attempt := self._controls.run(slot, mode, keys, may_reuse_fork, **options)).refusal:
                mode = Mode(mode + 1)
        except ProbeLost:
            return Attempt()
        return attempt

    def _results(self, attempt: Attempt) -> dict[str, FollowResult]:
        """What the collection and the tests have shown, by key, if they were watched and ended as usual."""
        found = {COLLECTION: attempt.collected.get("followed", {})} if attempt.collected else {}
        for each in attempt.results:
            if each.key in self._suite.tests and each.outcome == self._suite.tests[each.key].outcome:
                found[each.key] = each.followed
        return {key: result for key, result in found.items() if result}


def _runs_elsewhere(survivor: Survivor, test: Test, result: FollowResult) -> bool:
    if survivor.site.is_wrapped:
        return str(survivor.number) in result["elsewhere"]
    return test.seen.blind or test.seen.forked


def _function_name(site: EditSite) -> str:
    return f"{site.source.path}:{site.function.lineno}" if site.function else ""


def _options(group: Group, survivors: list[Survivor], is_mutated: bool) -> RunOptions:
    order: FollowOrder = {
        "folder": group.folder,
        "sites": {},
        "statements": [str(each.number) for each in survivors if each.site.is_statement],
        "words": words_in(
            *{text for each in survivors for text in (each.site.source.text, each.site.replacement)}
        ),
        "functions": {},
    }
    by_path: dict[str, list[Survivor]] = defaultdict(list)
    for each in survivors:
        site = each.site
        by_path[site.source.path].append(each)
        order["sites"][str(each.number)] = site.operands
        if site.function:
            line = site.mutated_line if is_mutated else first_line(site.function)
            blank: FollowedFunction = {"name": _function_name(site), "parameters": {}, "body": None}
            functions = order["functions"].setdefault(site.source.path, {})
            function = functions.setdefault(f"{line} {site.function.name}", blank)
            if site.hook == "parameter":
                function["parameters"][site.parameter] = each.number
            elif site.hook == "body":
                function["body"] = each.number
    edits: dict[str, bytes | None] = {}
    options: RunOptions = {"follow": order, "stop": False, "edits": edits, "swap": []}
    for path, own in by_path.items():
        source, watch = own[0].candidate.source, watched_mutant if is_mutated else watched_original
        edits[path] = watch(source.text, {each.number: each.site for each in own}).encode(source.encoding)
        placements = (each.candidate.placement for each in own if is_mutated)
        defaults_of = {each.scopes[0][0] for each in placements if each.is_default}
        options["swap"].append({"path": path, "defaults_of": sorted(defaults_of)})
    return options

"""Passes what the engine has observed of a suite to `mutascope.diagnose`."""

import contextlib
import functools
import math
import threading
from collections.abc import Collection, Iterator, Mapping

from mutascope.diagnose.causes import Diagnoser, Diagnosis
from mutascope.diagnose.observed import NO_TIME, Move, ObservedSuite, ObservedTest
from mutascope.engine.following.survivor import Survivor
from mutascope.engine.model.plan import Plan, Planner
from mutascope.engine.model.suite import Suite, Test
from mutascope.engine.model.verdict import Verdict
from mutascope.engine.project.inventory import Inventory
from mutascope.lint import Conventions, Linter
from mutascope.mutate.generate import Candidate
from mutascope.project_layout import is_test
from mutascope.report.model import Status
from mutascope.report.sections.findings import Finding
from mutascope.text import headline

#: These causes need more runs, which happen after all mutants are judged.
_FOUND_BY_RUNS = ("within-tolerance", "same-value", "masked", "unchecked")


class Sources:
    """The project's Python files, read once for all seeds and rounds."""

    def __init__(self, inventory: Inventory, targets: Collection[str]) -> None:
        self.files = {path: file.data for path, file in inventory.files.items() if path.endswith(".py")}
        self.linter, self._targets = Linter(self.files), targets
        self._collected: set[tuple[str, ...]] = set()

    def learn(self, suite: Suite) -> None:
        """Tells the linter that whatever pytest collected is a test, whatever its name. Doctests are not."""
        collected = {
            (path, *names)
            for path, names in map(_parts, suite.order)
            if path in self.files and (names[1:] or f"def {names[0]}(".encode() in self.files[path])
        }
        if collected != self._collected:
            usual, self._collected = Conventions(), collected
            classes = {name for _, *names in collected for name in names[:-1] if not usual.is_class(name)}
            functions = {each[-1] for each in collected if not usual.is_function(each[-1])}
            conventions = Conventions(usual.files, (*usual.classes, *classes), (*usual.functions, *functions))
            self.linter = Linter(self.files, conventions, {each[0] for each in collected}, self._targets)
        suite.test_code = sorted(filter(self.linter.is_test_code, self.files))


def _parts(key: str) -> tuple[str, tuple[str, ...]]:
    path, _, rest = key.rpartition("#")[0].partition("::")
    return path, tuple(rest.split("::"))


class Explainer:
    def __init__(self, sources: Sources, suite: Suite) -> None:
        self._sources, self._suite, self._lock = sources, suite, threading.Lock()

    @functools.cached_property
    def _diagnoser(self) -> Diagnoser:
        suite = self._suite
        tests = [*_collected(suite), *_skipped_whole(suite, list(self._sources.files))]
        observed = ObservedSuite(tests, suite.at_import.lines, suite.at_import.sources)
        return Diagnoser(self._sources.files, self._sources.linter, observed)

    def explain(self, candidate: Candidate, plan: Plan, verdict: Verdict, is_final: bool) -> None:
        """Gives the verdict its cause. Unless `is_final`, the runs that look into it are yet to come."""
        moves = self._moves(verdict)
        found = Diagnosis("unchecked" if verdict.status is Status.SURVIVED else "not-covered", {}, "")
        with self._lock, self._noting_errors():
            found = self._diagnoser.explain(candidate, _reachers(plan), moves, verdict.trail)
        verdict.cause, verdict.evidence, verdict.next_step = found.cause, found.evidence, found.next_step
        # Coverage also counts a test that runs the code and then skips. A survivor's `covered_by` and its
        # evidence are shown side by side, so both get the same tests.
        if found.tests and verdict.covered_by:
            verdict.covered_by = list(found.tests)
        verdict.awaits_cause = not is_final and verdict.cause in _FOUND_BY_RUNS
        if verdict.awaits_cause:
            found.evidence["isPreliminary"] = True

    def _moves(self, verdict: Verdict) -> list[Move]:
        tests = self._suite.tests
        return [{**move, "test": tests[move["key"]].id} for move in verdict.moves if move["key"] in tests]

    def to_follow(self, verdicts: Mapping[Candidate, Verdict], planner: Planner) -> list[Survivor]:
        """The survivors that are yet to be followed to the end, each with its quickest tests first."""
        by_id, found = {test.id: test for test in self._suite.tests.values()}, []
        for candidate, verdict in verdicts.items():
            if verdict.trail and verdict.trail["obstacle"] != NO_TIME:
                continue
            with self._lock, self._noting_errors():
                if not self._diagnoser.gains_from_following(self._moves(verdict)):
                    continue
                plan, moved = planner.plan(candidate), {move["key"] for move in verdict.moves}
                tests = [by_id[each.id] for each in self._diagnoser.users(candidate, _reachers(plan))]
                tests.sort(key=lambda test: (test.key not in moved, _speed_class(test), test.rank))
                found.append(
                    Survivor(candidate, self._diagnoser.site(candidate), plan.is_static, tests, bool(moved))
                )
        return found

    def findings(self) -> list[Finding]:
        with self._noting_errors():
            return self._diagnoser.collector.findings()
        return []

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """Records an error in the diagnosis as a note, so that it does not cost the run its verdicts."""
        try:
            yield
        except Exception as error:
            self._suite.diagnosis_fault = f"{type(error).__name__}: {headline(str(error))}"


def _reachers(plan: Plan) -> list[str]:
    return [] if plan.is_static else [test.id for test in plan.reachers]


def _speed_class(test: Test) -> int:
    """Tests of about the same speed keep their order, so that the advice names the same test in each run."""
    return int(math.log10(max(test.seconds / 0.02, 1)))


def _collected(suite: Suite) -> Iterator[ObservedTest]:
    without_gpu = set(suite.without_gpu)
    for key, id in suite.order.items():
        path, names = _parts(key)
        if test := suite.tests.get(key):
            lines = test.seen.lines
            if test.alone:
                alone = test.alone.lines
                lines = {each: lines.get(each, set()) | alone.get(each, set()) for each in {*lines, *alone}}
            yield ObservedTest(
                id,
                path,
                names,
                test.outcome,
                test.reason,
                lacks_gpu=id in without_gpu,
                lines=lines,
                is_blind=test.seen.blind,
                is_hidden=test.seen.blind or test.seen.forked,
                checks=test.checks,
                fails_alone=test.fails_alone,
            )
        elif key in suite.aside:
            yield ObservedTest(
                id,
                path,
                names,
                "aside",
                f"The test is excluded, with the finding `{suite.aside[key]['rule']}`",
            )


def _skipped_whole(suite: Suite, paths: list[str]) -> Iterator[ObservedTest]:
    """Yields the files and classes skipped as a whole. Their ids are relative to pytest's root folder."""
    for id, reason in suite.skipped.items():
        place, *names = id.split("::")
        found = [place] if place in paths else []
        alike = (path for path in paths if f"/{path}".endswith(f"/{place}") or place.endswith(f"/{path}"))
        found = found or list(alike)
        below = [path for path in paths if path.startswith(f"{place}/") and is_test(path)]
        for path in found[:1] or below:
            lacks_gpu = id in suite.without_gpu
            yield ObservedTest(id if found else path, path, tuple(names), "skipped", reason, lacks_gpu)

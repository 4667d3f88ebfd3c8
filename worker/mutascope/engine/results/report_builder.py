"""Writes the verdicts under each seed, and the results of the baselines, into the report."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from mutascope.engine.baseline import gpu_needs
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.model.suite import Mode, Suite, Test, TestTrace
from mutascope.engine.model.verdict import Verdict
from mutascope.mutate.generate import Candidate
from mutascope.report.model import DETECTED, SURVIVORS, UNJUDGED, Mutant, Report, Status, TestResult
from mutascope.report.sections import optimizers
from mutascope.report.sections.golden import GoldenCase
from mutascope.text import headline, plural


def outcomes_of(suite: Suite) -> Iterator[TestResult]:
    for key, name in suite.order.items():
        if finding := suite.aside.get(key):
            yield TestResult(name, "failed", message=headline(finding.message))
        elif test := suite.tests.get(key):
            yield _of_test(name, test)
    for name, reason in suite.skipped.items():
        yield TestResult(name, "skipped", message=headline(reason))
    for name, message in suite.broken.items():
        yield TestResult(name, "error", message=headline(message))


def _of_test(name: str, test: Test) -> TestResult:
    seconds, reason = round(test.seconds, 4), headline(test.reason)
    if test.outcome == "xfailed":  # as in pytest's JUnit XML
        return TestResult(name, "skipped", seconds, f"Expected to fail: {reason or 'no reason is given'}")
    return TestResult(name, test.outcome, seconds, reason)


#: This key of a report's `engine` holds the number of tests that did not run for lack of a GPU.
WITHOUT_GPU = "testsWithoutGpu"


class ReportBuilder:
    def __init__(self, seeds: Sequence[int], settled: Callable[[Mutant], None]) -> None:
        self._settled = settled
        self._verdicts: dict[int, dict[Candidate, Verdict]] = {seed: {} for seed in seeds}

    def add(self, seed: int, candidate: Candidate, verdict: Verdict) -> None:
        self._verdicts[seed][candidate] = verdict
        if all(candidate in verdicts for verdicts in self._verdicts.values()):
            self._settled(self._applied(candidate))

    def get(self, candidate: Candidate, seed: int) -> Verdict | None:
        return self._verdicts[seed].get(candidate)

    def drop_verdicts(self, killers: Collection[str], ids: Collection[str]) -> None:
        """Forgets what these flaky tests, given by key and by id, have killed or were alone in covering."""
        for verdicts in self._verdicts.values():
            for candidate, verdict in list(verdicts.items()):
                is_only_cover = verdict.covered_by and set(verdict.covered_by).issubset(ids)
                if verdict.killer in killers or verdict.killers.keys() & ids or is_only_cover:
                    self._forget(verdicts, candidate)

    def drop(self, candidate: Candidate) -> None:
        """Forgets the mutant's kill, which a retest has not confirmed."""
        for verdicts in self._verdicts.values():
            if candidate in verdicts and verdicts[candidate].status not in SURVIVORS:
                self._forget(verdicts, candidate)

    def _forget(self, verdicts: dict[Candidate, Verdict], candidate: Candidate) -> None:
        del verdicts[candidate]
        Verdict(Status.PENDING).apply(candidate.mutant)
        candidate.mutant.by_seed = {}
        self._settled(candidate.mutant)

    def write_into(self, report: Report, candidates: Iterable[Candidate]) -> None:
        tests = dict.fromkeys(report.tests)
        for mutant in map(self._applied, candidates):
            tests.update(dict.fromkeys(mutant.killed_by + mutant.covered_by))
        report.tests = list(tests)

    def _applied(self, candidate: Candidate) -> Mutant:
        """Copies the verdict of the first seed to the mutant, and notes if other seeds disagree."""
        mutant = candidate.mutant
        if verdict := next(iter(self._verdicts.values())).get(candidate):
            verdict.apply(mutant)
            statuses = {
                str(seed): verdicts[candidate].status
                for seed, verdicts in self._verdicts.items()
                if candidate in verdicts and verdicts[candidate].status not in UNJUDGED
            }
            if len({status in DETECTED for status in statuses.values()}) > 1:
                mutant.by_seed = {seed: status.value for seed, status in statuses.items()}
        return mutant


def note_lack_of_gpu(report: Report, count: int) -> None:
    if count:
        report.engine[WITHOUT_GPU] = count


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:] if sentence.partition(" ")[0].istitle() else sentence


def describe(report: Report, pool: SlotPool, suite: Suite) -> None:
    report.tests, report.findings = list(suite.order.values()), suite.findings
    report.test_results = list(outcomes_of(suite))
    report.golden = [GoldenCase.of(entry) for entries in suite.golden.values() for entry in entries]
    optimizer_entries = (entry for entries in suite.optim.values() for entry in entries)
    report.optimizers = optimizers.merge_targets(optimizer_entries)
    report.engine |= {"mode": suite.mode.name.lower(), "jobs": pool.jobs} if suite.tests else {}
    report.notes = list(notes_on(pool, suite)) if suite.tests else []


def lacking_gpu(suite: Suite) -> set[str]:
    """The ids of the tests that were skipped, or failed, for lack of a GPU."""
    has_none = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    red = (each.test for each in suite.findings if gpu_needs.is_failure_for_lack(each.message, has_none))
    return {*suite.without_gpu, *red}


def notes_on(pool: SlotPool, suite: Suite) -> Iterator[str]:
    if lacking := suite.out_of_gpu_memory:
        yield (
            f"{plural(len(lacking), 'test')}, such as {lacking[0]}, ran out of GPU memory without a mutant. "
            "With enough of it, some of these survivors might be killed."
        )
    if suite.plain_reason and pool.mode is not Mode.PLAIN:
        yield (
            "Each mutant ran under plain pytest, which is much slower, because "
            f"{_lowered(suite.plain_reason)}."
        )
    elif suite.mode > pool.mode:
        how = "imported the project anew" if suite.mode is Mode.COLD else "started a new interpreter"
        yield (
            f"Each mutant {how}, which is slower, because forking the test process was unsafe: "
            f"{suite.mode_reason}."
        )
    for reason in dict.fromkeys(suite.plain_files.values()):
        yield f"Plain pytest confirmed the survivors, which is slower, because {reason}."
    if suite.untested:
        yield f"Mutascope has not been tested with {suite.untested}, so it took a slower and safer way."
    if recovered := [key for key in suite.transient_failures if key not in suite.aside]:
        yield (
            f"{plural(len(recovered), 'test')}, such as {suite.order.get(recovered[0], recovered[0])}, "
            "failed without a mutant and then passed on every retry. "
            "Those failures were not counted as kills."
        )
    yield from pool.provider.notes()
    if suite.diagnosis_fault:
        yield (
            "Some causes or findings may be wrong or missing, because of an error in Mutascope: "
            f"{suite.diagnosis_fault}"
        )
    if suite.disturbed:
        yield (
            f"Recording the compared values in {plural(len(suite.disturbed), 'file')}, such as "
            f"{min(suite.disturbed)}, changes a test's result, so they were not recorded. "
            "A survivor that a loose tolerance there lets pass gets the cause `unchecked`."
        )
    everything = "all tests of its files" if suite.left_out else "the whole suite"
    if suite.has_closing_hooks:
        yield f"A hook of the project runs after the last test, so every survivor needed {everything}."
    if suite.coverage_check_failed:
        yield (
            "pytest could not collect the tests with the instrumented code that verifies coverage, "
            f"so every mutant needed {everything}."
        )
    elif suite.at_import.blind:
        yield (
            f"Importing the tests may run code where it cannot be traced, so each mutant ran {everything}. "
            + _why_blind(suite.at_import, "Move that into a fixture of the tests that need it.")
        )
    elif blind := [test for test in suite.tests.values() if test.seen.blind]:
        example = next((test for test in blind if test.seen.blind_cause), blind[0])
        yield (
            f"{plural(len(blind), 'test')}, such as {example.id}, may run code where it cannot be traced, "
            "and counted as covering every mutant. "
            + _why_blind(
                example.seen,
                "If such tests check none of this code, deselect them in the setting `pytest-args`.",
            )
        )


def _why_blind(seen: TestTrace, remedy: str) -> str:
    cause = seen.blind_cause
    if cause is None:
        return (
            "Mutascope's coverage tracer was replaced or turned off, or a forked process started another. "
            f"{remedy}"
        )
    started = f"A {cause['kind']} is started ({cause['name']})"
    where = f"at {cause['place']}" if cause["place"] else "by a plugin or library"
    if cause["kind"] == "thread":
        remedy = "Start it with `threading`, whose threads are traced."
    return f"{started} {where}. {remedy}"

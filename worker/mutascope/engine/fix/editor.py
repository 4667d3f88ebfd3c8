"""Tries the edits that the findings propose, and keeps those that kill survivors."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from mutascope.engine.execution.slot import RunOptions, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.patched_suite import Keys, PatchedSuite
from mutascope.engine.fix.placement import FILTERS
from mutascope.engine.model.plan import reaches, with_support
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.fix.patch.draft import EditedTest
from mutascope.fix.patch.edits import FindingEdit, applied, edits_for
from mutascope.fix.search.set_cover import greedy
from mutascope.mutate.generate import Candidate
from mutascope.report.sections.findings import Finding
from mutascope.text import headline

SEEDS = 5


def _actionable(findings: Sequence[Finding], texts: Mapping[str, str]) -> Iterator[Finding]:
    for each in findings:
        is_tolerance = each.rule == "loose-tolerance" and each.proposal
        if each.line and each.path in texts and (is_tolerance or each.rule == "discarded-check"):
            yield each


def acted_on(findings: Sequence[Finding], texts: Mapping[str, str]) -> set[str]:
    """The test files that were edited since the run, so that a finding no longer matches its line."""
    return {each.path for each in _actionable(findings, texts) if not edits_for(each, texts[each.path])}


class Editor:
    def __init__(
        self, pool: SlotPool, suite: Suite, texts: Mapping[str, str], has_time: Callable[[], bool]
    ) -> None:
        self._pool, self._suite, self._texts, self._has_time = pool, suite, texts, has_time
        self.notes: list[str] = []

    def edits(self, findings: Sequence[Finding], survivors: Sequence[Candidate]) -> list[EditedTest]:
        found: list[EditedTest] = []
        for finding in _actionable(findings, self._texts):
            if not self._has_time():
                self.notes.append(
                    "There was no time to try all edits. Run `mutascope fix` again to make the others."
                )
                break
            edited = self._act(finding, survivors)
            if edited and not any(edited.edit.overlaps(other.edit) for other in found):
                found.append(edited)
        chosen = greedy({each: set(each.mutants) for each in found}, set(survivors), lambda _: 1.0)
        return [
            EditedTest(each.edit, each.keys, each.test, tuple(one for one in each.mutants if one in own))
            for each, own in chosen
        ]

    def _act(self, finding: Finding, survivors: Sequence[Candidate]) -> EditedTest | None:
        path, line, tests = finding.path, finding.line, list(self._suite.tests.values())
        running = [test for test in tests if line in test.seen.lines.get(path, ())]
        seen = [self._suite.at_import, *(test.seen for test in running)]
        reached = [
            each
            for each in survivors
            if any(reaches(one, each.source.path, each.placement) for one in seen)
            and ("mutants" not in finding or each.mutant.id in finding.mutants)
        ]
        if not running or not reached:
            return None
        keys, failure = tuple(test.key for test in with_support(tests, running)), ""
        for edit in edits_for(finding, self._texts[path]):
            if self._binds_unseen_tests(edit, running):
                if edit.kind == "assert":
                    self.notes.append(
                        f"{path}:{line} lacks an `assert`, but some of its test's cases did not run."
                    )
                return None
            patched = self._patched(edit, keys)
            if not (control := patched.run(self._pool.slot(), keys)).passed:
                message = control.explanation()
                failure = failure or (message if message.startswith(("assert", "AssertionError")) else "")
            elif killed := patched.killed([(keys, each) for each in reached], self._has_time):
                if self._holds(patched, keys):
                    name = running[0].id.partition("[")[0]
                    return EditedTest(edit, keys, name, tuple(each for each in reached if each in killed))
                return None
            elif edit.kind == "assert":
                return None
        if failure and finding.rule == "discarded-check":
            self.notes.append(
                f"The check at {path}:{line} fails once it is asserted, which may show a bug: "
                + headline(self._pool.slot().translated(failure))
            )
        return None

    def _binds_unseen_tests(self, edit: FindingEdit, running: Sequence[Test]) -> bool:
        """Whether the edit may also affect a test that does not run here, such as a GPU variant."""
        suite, names = self._suite, {test.name for test in running}
        passing = {key for key, test in suite.tests.items() if test.outcome == "passed"}
        absent = [key for key in suite.order if key not in passing]
        arguments = self._pool.settings.pytest_args
        is_filtered = any(each.startswith(FILTERS) or "::" in each for each in arguments)
        if all(name.rpartition("::")[2] == edit.function for name in names):
            has_variants = any("[" in test.id for test in running)
            is_unseen = any(key.rpartition("#")[0].endswith(f"::{edit.function}") for key in absent)
            return is_unseen or (is_filtered and has_variants)
        is_shared = all(test.path != edit.path for test in running) and bool(arguments)
        return edit.kind == "tolerance" and (is_filtered or is_shared or bool(absent or suite.skipped))

    def _patched(self, edit: FindingEdit, keys: Keys) -> PatchedSuite:
        edited = applied(self._texts[edit.path], [edit])
        return PatchedSuite(self._pool, self._suite, {edit.path: edited.encode()}, keys)

    def _holds(self, patched: PatchedSuite, keys: Keys) -> bool:
        """Whether the edited tests pass under other seeds, wherever the unedited ones do."""
        plain, broken = PatchedSuite(self._pool, self._suite, {}, keys), []

        def run(slot: Slot, number: int) -> None:
            options: RunOptions = {"seed": self._suite.seed + number, "shift_seeds": True}
            if not patched.run(slot, keys, None, Mode.COLD, **options).passed:
                broken.append(plain.run(slot, keys, None, Mode.COLD, **options).passed)

        self._pool.each(range(1, 2 * SEEDS + 1), run)
        return not any(broken)

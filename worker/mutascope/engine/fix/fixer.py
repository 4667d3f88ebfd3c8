"""Finds remedies for survivors: edits existing tests, searches for new ones, and proves the result."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Sequence
from time import monotonic

from mutascope import syntax
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.assertion_adder import AssertionAdder
from mutascope.engine.fix.budget import Budget
from mutascope.engine.fix.captured_calls import Captured, capture
from mutascope.engine.fix.editor import Editor, acted_on
from mutascope.engine.fix.patched_suite import PatchedSuite
from mutascope.engine.fix.placement import Placement, advice
from mutascope.engine.fix.proof import Proof, without_claims
from mutascope.engine.fix.replays import ReplayRunner
from mutascope.engine.halt import Halted
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Suite
from mutascope.fix.codegen.formatting import SETTINGS_FILES
from mutascope.fix.patch import new_tests
from mutascope.fix.patch.draft import PatchDraft
from mutascope.fix.patch.new_tests import NewTest
from mutascope.fix.search import set_cover
from mutascope.fix.search.loop import InputSearch
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.report.model import Report
from mutascope.report.sections.remedies import Fix
from mutascope.text import plural, storable

#: The new tests may take this share of the suite's time, or so many seconds.
_TEST_SHARE, _TEST_SECONDS = 0.2, 2.0
_ROUNDS = 4
#: The search ends after so many rounds without progress: by default, and with time that the user has given.
_PATIENCE, _GIVEN_PATIENCE = 3, 30


class Fixer:
    def __init__(self, found: Fix, pool: SlotPool, suite: Suite) -> None:
        self._found, self._pool, self._suite = found, pool, suite
        self._proof, self._texts = Proof(pool, suite), self._editable_texts()
        self._placement = Placement(pool, suite, self._texts)
        #: The trials whose tests are written as plain functions after a failure, and those given up on.
        self._plain, self._rejected = set[ReplayTrial](), set[ReplayTrial]()
        #: The time of the part of a proof that must be repeated. Proven kills are remembered.
        self._proof_seconds = 0.0

    def run(self, survivors: Sequence[Candidate], report: Report, began: float) -> None:
        """Fill in `found`. `began` is the time at which the whole `fix` started."""
        pool, suite, found = self._pool, self._suite, self._found
        survivors = self._still_surviving(survivors, report, acted_on(report.findings, self._texts))
        budget = Budget(pool, suite, report, survivors, began)
        edited = self._edit(survivors, report, budget)
        rest, captured = _unclaimed(survivors, edited), Captured()
        if rest:
            pool.progress.stage("Capturing the calls that the tests make")
            captured = capture(pool, suite, rest, budget.capture_seconds)
        budget.begin_search()
        replays = ReplayRunner(pool, suite, captured, self._placement.fallback)
        search = InputSearch(rest, captured.cases, replays)

        def has_time() -> bool:
            """While there is nothing to prove, the search may also use the time reserved for the proof."""
            return budget.allows_variations(search.seen.rank_kills) or (
                budget.is_short and not (edited.edits or search.seen.killed)
            )

        def look(patience: int) -> bool:
            replays.has_time, known = has_time, search.seen.killed
            is_finished = not captured.cases or search.run(has_time, pool.progress.stage, patience)
            if search.seen.killed != known:
                pool.progress.stage(
                    "Looking for simpler tests, and for properties in place of recorded values"
                )
                end = budget.end_of_refining(search.seen.rank_kills)
                replays.has_time = lambda: monotonic() < end
                search.refine()
            return is_finished

        is_finished = look(_PATIENCE)
        draft = self._prove(edited, search, rest)
        if pool.settings.max_time and budget.extend(self._proof_seconds):
            known, is_finished = search.seen.killed, False
            # If the time limit interrupts this, the patch that is already proven stands.
            with contextlib.suppress(Halted):
                is_finished = look(_GIVEN_PATIENCE)
                if late := search.seen.killed - known:
                    self._proof.drop_reasons |= dict.fromkeys(
                        late, "A test was found for it, but time ran out before the kill was verified."
                    )
                    draft = max(
                        draft,
                        self._prove(edited, search, rest),
                        key=lambda each: -len(_unclaimed(survivors, each)),
                    )
        if not is_finished and (budget.is_short or not pool.settings.max_time):
            found.notes.append(
                "The search stopped early, to leave time to verify its tests. "
                "With a longer time limit (`mutascope fix --max-time`) it tries more inputs."
            )
        if replays.fault and not search.seen.trials:
            found.notes.append(
                f"None of the calls that the tests make could be repeated outside the tests: {replays.fault}"
            )
        self._describe(draft)
        self._explain(survivors, search, captured)

    def _edit(self, survivors: Sequence[Candidate], report: Report, budget: Budget) -> PatchDraft:
        pool, suite, files = self._pool, self._suite, self._pool.inventory.files
        pool.progress.stage("Trying edits to the existing tests")
        settings = tuple(
            files[name].data.decode(errors="replace") for name in SETTINGS_FILES if name in files
        )
        editor = Editor(pool, suite, self._texts, budget.allows_edits)
        draft = PatchDraft(self._texts, settings, tuple(editor.edits(report.findings, survivors)))
        self._found.notes += editor.notes
        added = AssertionAdder(pool, suite, draft, budget.allows_edits).edits(_unclaimed(survivors, draft))
        if not added:
            return draft
        draft = dataclasses.replace(draft, edits=(*draft.edits, *added))
        invalid, missed = self._proof.check_kills(draft)
        return dataclasses.replace(draft, edits=without_claims(draft.without(invalid).edits, missed))

    def _prove(self, edited: PatchDraft, search: InputSearch, wanted: Sequence[Candidate]) -> PatchDraft:
        draft = self._add_tests(edited, search, wanted)
        start = monotonic()
        proven = self._proof.drop_harmful(self._proof.drop_unstable(draft))
        self._proof_seconds = monotonic() - start
        self._rejected |= {test.trial for test in draft.tests if test not in proven.tests}
        return proven

    def _editable_texts(self) -> dict[str, str]:
        """The test files that may be edited. A patch is UTF-8, so files in other encodings are left out."""
        texts: dict[str, str] = {}
        for path in filter(self._pool.slot().workspace.can_edit, self._suite.test_code):
            with contextlib.suppress(UnicodeError, SyntaxError, ValueError, RecursionError):
                text = self._pool.inventory.files[path].data.decode()
                syntax.parse(text)
                texts |= {path: text} if "\r" not in text.replace("\r\n", "") else {}
        return texts

    def _still_surviving(
        self, survivors: Sequence[Candidate], report: Report, edited: set[str]
    ) -> list[Candidate]:
        """Drop the survivors that tests added or edited since the run now kill, as after an earlier patch."""
        tests, known = list(self._suite.tests.values()), {name.partition("[")[0] for name in report.tests}
        killed: set[Candidate] = set()
        new = {test for test in tests if known and test.id.partition("[")[0] not in known}
        new |= {test for test in tests if not edited.isdisjoint(test.seen.lines)}
        if new:
            self._pool.progress.stage(f"Trying {plural(len(new), 'test')} that the run did not have")
            keys = tuple(test.key for test in with_support(tests, new))
            patched = PatchedSuite(self._pool, self._suite, {}, keys)
            if patched.run(self._pool.slot(), keys).passed:
                killed = patched.killed([(keys, each) for each in survivors])
        self._found.left |= {
            each.mutant.id: "A test that was added after the run already kills it." for each in killed
        }
        return [each for each in survivors if each not in killed]

    def _add_tests(self, draft: PatchDraft, search: InputSearch, wanted: Sequence[Candidate]) -> PatchDraft:
        """Add tests that kill the mutants, and replace those that fail the proof, for a few rounds."""
        for number in range(_ROUNDS):
            trials = [each for each in search.seen.trials if each not in self._rejected]
            draft = dataclasses.replace(draft, tests=self._write(trials, wanted))
            if not draft.claims:
                break
            invalid, missed = self._proof.check_kills(draft)
            unproven = [test for test in draft.tests if test in invalid or missed.intersection(test.mutants)]
            draft = dataclasses.replace(draft, edits=without_claims(draft.without(invalid).edits, missed))
            if not unproven or number == _ROUNDS - 1:
                return dataclasses.replace(draft, tests=without_claims(draft.without(invalid).tests, missed))
            for test in unproven:
                trial = test.trial
                if test not in invalid:
                    trial.broken |= dict.fromkeys(missed.intersection(test.mutants), frozenset[int]())
                elif trial in self._plain or test in self._proof.flawed:
                    self._rejected.add(trial)
                else:
                    self._plain.add(trial)
        return draft

    def _write(self, trials: Sequence[ReplayTrial], wanted: Sequence[Candidate]) -> tuple[NewTest, ...]:
        chosen = []
        for path in dict.fromkeys(each.source.path for each in wanted):
            chosen += set_cover.cover(trials, {each for each in wanted if each.source.path == path})
        seconds = max(_TEST_SECONDS, _TEST_SHARE * sum(test.seconds for test in self._suite.tests.values()))
        tests = []
        for trial, mutants in set_cover.affordable(chosen, seconds):
            host = self._placement.host(trial, next(iter(mutants)).source.path, trial in self._plain)
            tests.append(new_tests.write(trial, mutants, host, self._placement.pattern_for(trial, host)))
        return tuple(tests)

    def _describe(self, draft: PatchDraft) -> None:
        found, inventory = self._found, self._pool.inventory
        prefix = posixpath.join(*inventory.project.relative_to(inventory.top).parts, "")
        found.remedies, found.patch = draft.remedies(), draft.patch(prefix)
        sources = sorted({mutant.source.path for each in draft.claims for mutant in each.mutants})
        found.patches = {storable(path): draft.part(path).patch(prefix) for path in sources}
        found.test_seconds = self._proof.seconds(draft)
        if missed := [each for each in draft.placed if each.key not in self._proof.selected]:
            found.notes.append(
                advice(
                    self._pool.settings.pytest_args,
                    missed,
                    {test.path for test in self._suite.tests.values()},
                )
            )

    def _explain(self, survivors: Sequence[Candidate], search: InputSearch, captured: Captured) -> None:
        found, seen, killed = self._found, search.seen, self._found.killed
        left = [each for each in survivors if each.mutant.id not in killed]
        ran = {(path, line) for trial in seen.trials for path, lines in trial.lines.items() for line in lines}
        replayed = {trial.case.subject for trial in seen.trials}
        failed = (trial for trial in seen.failed if not trial.lines or any(map(trial.enters, left)))
        unrun = (each for place, each in captured.skipped.items() if place not in ran)
        skipped = {name: why for name, why in unrun if name.removesuffix(".__call__") not in replayed}
        skipped |= {
            trial.case.subject: trial.reason for trial in failed if trial.case.subject not in replayed
        }
        found.skipped = dict(sorted(skipped.items()))
        found.left = {id: why for id, why in found.left.items() if id not in killed}
        for each in left:
            places = [(each.source.path, scope[0]) for scope in each.placement.scopes]
            uncaptured = next(
                (captured.skipped[place][1] for place in places if place in captured.skipped), ""
            )
            found.left[each.mutant.id] = self._proof.drop_reasons.get(each) or seen.verdict(each, uncaptured)


def _unclaimed(survivors: Sequence[Candidate], draft: PatchDraft) -> list[Candidate]:
    claimed = {mutant for remedy in draft.claims for mutant in remedy.mutants}
    return [each for each in survivors if each not in claimed]

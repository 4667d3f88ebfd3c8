"""Finds remedies for survivors: edits existing tests, searches for new ones, and proves the result."""

import contextlib
import dataclasses
import posixpath
from collections.abc import Mapping, Sequence

from mutascope import syntax
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix import placement
from mutascope.engine.fix.budget import SearchBudget
from mutascope.engine.fix.captured_calls import Captured, capture
from mutascope.engine.fix.editor import Editor, acted_on
from mutascope.engine.fix.patched_suite import PatchedSuite
from mutascope.engine.fix.proof import Proof, without_claims
from mutascope.engine.fix.replays import ReplayRunner
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Suite
from mutascope.fix.codegen import assertions
from mutascope.fix.patch import new_tests
from mutascope.fix.patch.draft import PatchDraft
from mutascope.fix.search import set_cover
from mutascope.fix.search.loop import InputSearch
from mutascope.mutate.generate import Candidate
from mutascope.report.model import Report
from mutascope.report.sections.remedies import Fix
from mutascope.text import plural, storable

#: The new tests may take this share of the suite's time, or so many seconds.
_TEST_SHARE, _TEST_SECONDS = 0.2, 1.5
_ROUNDS = 4


class Fixer:
    def __init__(self, found: Fix, pool: SlotPool, suite: Suite) -> None:
        self._found, self._pool, self._suite = found, pool, suite
        self._proof = Proof(pool, suite)
        self._test_seconds = sum(test.seconds for test in suite.tests.values())
        own = placement.ordinary_tests(pool, suite)
        self._fallback = own[0].path if own else "tests/test_.py"
        self._pattern = new_tests.naming({test.name.rpartition("::")[2] for test in own})

    def run(self, survivors: Sequence[Candidate], report: Report, began: float) -> None:
        """Fill in `found`. `began` is the time at which the whole `fix` started."""
        pool, suite, found = self._pool, self._suite, self._found
        texts = self._texts()
        survivors = self._still_surviving(survivors, report, acted_on(report.findings, texts))
        budget = SearchBudget(pool, suite, report, len(survivors), began)
        self._pool.progress.stage("Trying edits to the existing tests")
        editor = Editor(pool, suite, texts, budget.allows_edits)
        draft = PatchDraft(texts, edits=tuple(editor.edits(report.findings, survivors)))
        found.notes += editor.notes
        budget.begin_search()
        rest = [each for each in survivors if not any(each in edited.mutants for edited in draft.edits)]
        captured = Captured()
        if rest:
            self._pool.progress.stage("Capturing the calls that the tests make")
            captured = capture(pool, suite, rest)
        replays = ReplayRunner(pool, suite, captured, self._fallback)
        search = InputSearch(rest, captured.cases, replays)

        def has_time() -> bool:
            """While there is nothing to prove, the search may also use the time reserved for the proof."""
            return budget.allows_variations() or (budget.is_short and not (draft.edits or search.seen.killed))

        replays.has_time = has_time
        if captured.cases:
            search.run(has_time, self._pool.progress.stage, budget.is_short)
            is_cut, replays.has_time = not budget.allows_variations(), budget.allows_search
            search.complete()
            if is_cut and budget.is_short:
                found.notes.append("The time limit cut the search short. With more time it may find more.")
        if replays.fault and not search.seen.trials:
            found.notes.append(f"No call could be replayed: {replays.fault}")
        draft = self._proof.drop_harmful(self._proof.drop_unstable(self._add_tests(draft, search, rest)))
        self._describe(draft)
        self._explain(survivors, search, captured)

    def _texts(self) -> dict[str, str]:
        """The test files that may be edited. A patch is UTF-8, so files in other encodings are left out."""
        texts: dict[str, str] = {}
        for path in filter(self._pool.slot().workspace.can_edit, self._suite.test_code):
            with contextlib.suppress(UnicodeError, SyntaxError, ValueError, RecursionError):
                text = self._pool.inventory.files[path].data.decode()
                syntax.parse(text)
                texts |= {path: text} if "\r" not in text.replace("\r\n", "") else {}
        return texts

    def _used_helpers(self, texts: Mapping[str, str]) -> list[str]:
        ran = {
            (path, line)
            for test in self._suite.tests.values()
            for path in texts.keys() & test.seen.lines
            for line in test.seen.lines[path]
        }
        lines = (
            line
            for path, text in texts.items()
            for at, line in enumerate(text.split("\n"), 1)
            if (path, at) in ran
        )
        code = "\n".join(lines)
        return [name for name in assertions.HELPERS if f"{name}(" in code]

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
        self._found.left |= {each.mutant.id: "A test that is newer than the run kills it." for each in killed}
        return [each for each in survivors if each not in killed]

    def _add_tests(self, draft: PatchDraft, search: InputSearch, wanted: Sequence[Candidate]) -> PatchDraft:
        """Add tests that kill the mutants, and replace those that fail the proof, for a few rounds."""
        trials, helpers = list(search.seen.trials), self._used_helpers(draft.texts)
        for number in range(_ROUNDS):
            tests = []
            for path in dict.fromkeys(each.source.path for each in wanted):
                tests += set_cover.cover(trials, {each for each in wanted if each.source.path == path})
            tests = set_cover.affordable(tests, max(_TEST_SECONDS, _TEST_SHARE * self._test_seconds))
            written = tuple(new_tests.write(*each, helpers, self._pattern) for each in tests)
            draft = dataclasses.replace(draft, tests=written)
            if not {each.mutants[0].source.path for each in draft.tests} <= draft.test_files.keys():
                draft = placement.place(self._pool, self._suite, draft, self._fallback)
            if not draft.claims:
                break
            invalid, missed = self._proof.check_kills(draft)
            unproven = [test for test in draft.tests if test in invalid or missed.intersection(test.mutants)]
            draft = draft.without([*invalid, *unproven] if number == _ROUNDS - 1 else invalid)
            draft = dataclasses.replace(draft, edits=without_claims(draft.edits, missed))
            for test in unproven:
                test.trial.broken |= dict.fromkeys(missed.intersection(test.mutants), frozenset[int]())
                # If a second call of a function fails the proof, its other calls will most likely fail too.
                is_hopeless = test in invalid and number > 0
                trials = [
                    each
                    for each in trials
                    if not (each is test.trial and test in invalid)
                    and not (is_hopeless and each.case.subject == test.trial.case.subject)
                ]
            if not unproven:
                break
        return draft

    def _describe(self, draft: PatchDraft) -> None:
        found, inventory = self._found, self._pool.inventory
        prefix = posixpath.join(*inventory.project.relative_to(inventory.top).parts, "")
        found.remedies, found.patch = draft.remedies(), draft.patch(prefix)
        sources = sorted({mutant.source.path for each in draft.claims for mutant in each.mutants})
        found.patches = {storable(path): draft.part(path).patch(prefix) for path in sources}
        found.test_seconds = sum(self._proof.seconds[each] for each in draft.tests)
        if missed := [each for each in draft.placed if each.key not in self._proof.selected]:
            found.notes.append(placement.advice(self._pool.settings.pytest_args, missed))

    def _explain(self, survivors: Sequence[Candidate], search: InputSearch, captured: Captured) -> None:
        found = self._found
        replayed, killed = {trial.case.subject for trial in search.seen.trials}, found.killed
        skipped = captured.skipped | {trial.case.subject: trial.reason for trial in search.seen.failed}
        found.skipped = {name: reason for name, reason in sorted(skipped.items()) if name not in replayed}
        found.left = {id: why for id, why in found.left.items() if id not in killed}
        for each in (each for each in survivors if each.mutant.id not in killed):
            id, path = each.mutant.id, each.source.path
            own = (captured.skipped_at.get((path, scope[0])) for scope in each.placement.scopes)
            uncaptured = next(filter(None, own), "")
            found.left[id] = self._proof.drop_reasons.get(each) or search.seen.verdict(each, uncaptured)
            if not found.left[id]:
                del found.left[id]
                found.candidates.append(id)

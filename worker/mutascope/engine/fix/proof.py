"""Proves each remedy before it enters the patch: it kills, passes steadily, and breaks no other test."""

import dataclasses
import os
from collections.abc import Collection
from typing import TypeVar

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.environment import THREADS
from mutascope.engine.execution.slot import Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.editor import SEEDS
from mutascope.engine.fix.patched_suite import PRELOADING, PatchedSuite, passed
from mutascope.engine.model.plan import with_support
from mutascope.engine.model.suite import Mode, Suite
from mutascope.fix.patch.draft import EditedTest, PatchDraft
from mutascope.fix.patch.new_tests import NewTest
from mutascope.lint.analysis.layout import Conventions
from mutascope.lint.linter import Linter
from mutascope.mutate.generate import Candidate
from mutascope.probe.protocol import GLOBAL, Variables
from mutascope.text import headline, plural

DraftRemedy = NewTest | EditedTest
Claiming = TypeVar("Claiming", NewTest, EditedTest)
#: A mode, and the offset of the seed.
Setting = tuple[Mode, int]
_MAX_ROUNDS = 4
#: How many of the seeds get a new interpreter. The others get a fork that imports the project anew.
INTERPRETERS = 4


class Proof:
    def __init__(self, pool: SlotPool, suite: Suite) -> None:
        self._pool, self._suite = pool, suite
        #: Why a mutant has lost its remedy.
        self.drop_reasons: dict[Candidate, str] = {}
        #: The remedies in which `mutascope lint` has found a flaw.
        self.flawed: set[DraftRemedy] = set()
        #: The keys of the tests that the run's arguments select with the patch.
        self.selected: set[str] = set()
        #: The remedies that have passed by themselves with their seconds, and their proven kills.
        self._passed: dict[str, float] = {}
        self._kills: set[tuple[str, Candidate]] = set()

    def _patched(self, draft: PatchDraft, preloads: bool = False) -> PatchedSuite:
        files = draft.files
        for path in {each.host.path for each in draft.tests if preloads}:
            files[path] += PRELOADING.encode()
        old = [key for key in self._suite.tests if any(key in each.keys for each in draft.edits)]
        new = [key for keys in draft.claims.values() for key in keys if key not in old]
        return PatchedSuite(self._pool, self._suite, files, [*old, *new])

    def seconds(self, draft: PatchDraft) -> float:
        """How long the draft's new tests take."""
        return sum(self._passed[_code(each)] for each in draft.tests)

    def _note_drop(self, remedy: DraftRemedy, why: str) -> None:
        self.drop_reasons |= dict.fromkeys(
            remedy.mutants, f"The test written for it was dropped, because {why}"
        )

    def check_kills(self, draft: PatchDraft) -> tuple[set[DraftRemedy], set[Candidate]]:
        """Return the remedies that fail unmutated or leak state, and the mutants that the rest miss."""
        self._pool.progress.stage(f"Proving the kills of {plural(len(draft.claims), 'test')}")
        patched, claims, invalid = (
            self._patched(draft, preloads=True),
            draft.claims,
            self._with_findings(draft),
        )
        codes = {each: _code(each) for each in claims}
        # If the project has a cache of its own, every test leaves state, so new tests may do so too.
        leaves_no_state = not any(GLOBAL in test.writes for test in self._suite.tests.values())

        def control(slot: Slot, remedy: DraftRemedy) -> None:
            attempt, is_new = patched.run(slot, claims[remedy], watch=True), isinstance(remedy, NewTest)
            writes = {group for each in attempt.results for group in each.writes}
            if not attempt.passed or (is_new and passed(attempt) != set(claims[remedy])):
                self._note_drop(remedy, f"it does not pass as a test: {_why(slot, attempt)}")
            elif is_new and (attempt.left_files or (leaves_no_state and GLOBAL in writes)):
                self._note_drop(remedy, "it leaves files or global state that could affect other tests.")
            else:
                self._passed[codes[remedy]] = attempt.test_seconds if is_new else 0.0
                return
            invalid.add(remedy)

        self._pool.each(
            [each for each in claims if each not in invalid and codes[each] not in self._passed], control
        )
        if invalid:  # such a test may break the collection of its file, which would look like a kill
            draft = draft.without(invalid)
            patched, claims = self._patched(draft, preloads=True), draft.claims
        claimed = [(each, mutant) for each in claims for mutant in each.mutants]
        unproven = [(each, mutant) for each, mutant in claimed if (codes[each], mutant) not in self._kills]
        killed = patched.killed([(claims[each], mutant) for each, mutant in unproven])
        self._kills |= {(codes[each], mutant) for each, mutant in unproven if mutant in killed}
        missed = {mutant for _, mutant in unproven} - killed
        reason = (
            "An input was found on which it changes a result, "
            "but the test written from that input does not kill it."
        )
        self.drop_reasons |= dict.fromkeys(missed, reason)
        return invalid, missed

    def _with_findings(self, draft: PatchDraft) -> set[DraftRemedy]:
        """Return the remedies in which `mutascope lint` finds a flaw that their file did not have."""
        remedies: dict[str, DraftRemedy] = {each.test: each for each in draft.edits}
        remedies |= {each.id: each.test for each in draft.placed}
        usual, names = Conventions(), [id.split("::")[1:] for id in remedies]
        classes = {name for each in names for name in each[:-1] if not usual.is_class(name)}
        functions = {each[-1] for each in names if not usual.is_function(each[-1])}
        conventions = Conventions(usual.files, (*usual.classes, *classes), (*usual.functions, *functions))
        files = {path: file.data for path, file in self._pool.inventory.files.items() if path.endswith(".py")}
        before, after = (Linter(each, conventions, draft.files) for each in (files, files | draft.files))
        found = set()
        for path in draft.files:
            known = {(each.rule, each.test) for each in before.findings(path)} if path in files else set()
            for each in after.findings(path):
                if each.test in remedies and (each.rule, each.test) not in known:
                    self._note_drop(
                        remedies[each.test], f"`mutascope lint` finds a flaw in it: {each.message}"
                    )
                    found.add(remedies[each.test])
        self.flawed |= found
        return found

    def drop_unstable(self, draft: PatchDraft) -> PatchDraft:
        """Drop the remedies that fail in a new process under another seed, thread count or time zone."""
        self._pool.progress.stage(f"Running them under {SEEDS} seeds and 2 thread counts")
        pending = [
            (Mode.FRESH if number < INTERPRETERS else Mode.COLD, number + 1) for number in range(SEEDS)
        ]
        while pending and draft.claims:
            before, (draft, pending) = len(draft.claims), self._vary(draft, pending)
            if pending and len(draft.claims) == before:
                return self._drop(draft, draft.claims, "a new process could not run it.")
        return draft

    def _vary(self, draft: PatchDraft, settings: list[Setting]) -> tuple[PatchDraft, list[Setting]]:
        """Drop the remedies that fail under these settings. Also returns the settings whose run crashed."""
        patched, claims, unfinished = self._patched(draft), draft.claims, []
        failed: set[DraftRemedy] = set()

        def run(slot: Slot, setting: Setting) -> None:
            mode, number = setting
            seed, variables = self._suite.seed + number, _other_machine(number) if mode is Mode.FRESH else {}
            attempt = patched.run(slot, None, None, mode, stop=False, seed=seed, variables=variables)
            bad = {each.key: each.message for each in (*attempt.failures, attempt.running) if each}
            for remedy, keys in claims.items():
                must_pass = attempt.done is not None and isinstance(remedy, NewTest)
                if (must_pass and keys[0] not in passed(attempt)) or not bad.keys().isdisjoint(keys):
                    message = next(filter(None, map(bad.get, keys)), "It does not pass")
                    said = headline(slot.translated(message))
                    self._note_drop(remedy, f"it fails under another seed, thread count or time zone: {said}")
                    failed.add(remedy)
            if attempt.done is None:
                unfinished.append(setting)

        self._pool.each(settings, run)
        return draft.without(failed), unfinished

    def drop_harmful(self, draft: PatchDraft) -> PatchDraft:
        """Drop the remedies that make the whole suite fail."""
        self._pool.progress.stage("Running the whole suite with the patch")
        draft, known = self._drop_order_dependent(draft), set[str]()
        for number in range(_MAX_ROUNDS):
            failing = self._failing(draft) - known if draft.claims else set()
            if not failing:
                return draft
            if own := [each for each, keys in draft.claims.items() if not failing.isdisjoint(keys)]:
                draft = self._drop(draft, own, "it fails within the whole suite.")
            elif number == 0 and failing <= (unpatched := self._failing(draft.without(draft.claims))):
                known = unpatched
            else:
                draft = self._drop(draft, [self._bisect(draft, known)], "it makes another test fail.")
        return self._drop(draft, draft.claims, "the suite fails with the patch.")

    def _drop_order_dependent(self, draft: PatchDraft) -> PatchDraft:
        """Drop the new tests that fail when they run after the tests that change shared state."""
        tests, new = list(self._suite.tests.values()), {each.key: each.test for each in draft.placed}
        writers = {test for test in tests if GLOBAL in test.writes}
        if not new or not writers:
            return draft
        keys = (*(test.key for test in with_support(tests, writers)), *new)
        patched = PatchedSuite(self._pool, self._suite, draft.files, keys)
        attempt = patched.run(self._pool.slot(), keys, None, Mode.COLD, stop=False)
        failed = [new[each.key] for each in attempt.failures if each.key in new]
        return self._drop(draft, failed, "it depends on state that another test changes.")

    def _failing(self, draft: PatchDraft) -> set[str]:
        """The keys of the failing tests. An empty key stands for a failure outside any test."""
        patched = PatchedSuite(self._pool, self._suite, draft.files, None)
        attempt = patched.run(self._pool.slot(), None, None, Mode.COLD, stop=False, list_tests=True)
        self.selected.update(attempt.collected["tests"] if attempt.collected else ())
        found = {each.key for each in (*attempt.failures, attempt.running) if each}
        return set() if attempt.passed else found or {""}

    def _bisect(self, draft: PatchDraft, known: set[str]) -> DraftRemedy:
        remedies = list(draft.claims)
        low, high = 0, len(remedies)
        while high - low > 1:
            middle = (low + high) // 2
            first_half_fails = self._failing(draft.without(remedies[middle:])) - known
            low, high = (low, middle) if first_half_fails else (middle, high)
        return remedies[low]

    def _drop(self, draft: PatchDraft, remedies: Collection[DraftRemedy], why: str) -> PatchDraft:
        for remedy in remedies:
            self._note_drop(remedy, why)
        return draft.without(remedies)


def without_claims(remedies: Collection[Claiming], missed: Collection[Candidate]) -> tuple[Claiming, ...]:
    kept = []
    for each in remedies:
        if own := tuple(mutant for mutant in each.mutants if mutant not in missed):
            kept.append(each if own == each.mutants else dataclasses.replace(each, mutants=own))
    return tuple(kept)


def _code(remedy: DraftRemedy) -> str:
    """A key for what a remedy does, which stays the same when it is written anew."""
    if isinstance(remedy, EditedTest):
        return repr(remedy.edit)
    return repr(
        (remedy.host.path, remedy.host.owner, remedy.fixtures, remedy.body, remedy.trial.case.has_ranks)
    )


def _why(slot: Slot, attempt: Attempt) -> str:
    if attempt.passed:
        return "it is skipped there."
    return headline(slot.translated(attempt.explanation()))


def _other_machine(number: int) -> Variables:
    """Variables that imitate another machine: thread count, hash seed, time zone and CPU features."""
    threads = "2" if "4" in map(os.environ.get, THREADS) else "4"
    return {
        **dict.fromkeys(THREADS, threads),
        "PYTHONHASHSEED": str(number + 1),
        "TZ": "EAST-13:45" if number % 2 else "WEST+11",
        "ATEN_CPU_CAPABILITY": "default",
    }

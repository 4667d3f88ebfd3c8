"""Finds one assertion to add to a test that holds a survivor's changed value but never checks it."""

import re
from collections.abc import Callable, Sequence
from typing import Unpack

from mutascope.engine.execution.slot import RunOptions, Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.patched_suite import Keys, PatchedSuite
from mutascope.engine.model.plan import reaches, with_support
from mutascope.engine.model.suite import Mode, Suite, Test
from mutascope.fix.codegen.assertions import cost, is_copy, is_sample
from mutascope.fix.patch.added_assertions import OpenTest
from mutascope.fix.patch.draft import EditedTest, PatchDraft
from mutascope.fix.patch.edits import FindingEdit, applied
from mutascope.fix.search.set_cover import greedy
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import ValueCheck
from mutascope.probe.protocol import Event
from mutascope.probe.replay import readings

#: For each survivor, this many of its tests are looked at, if they take no longer than this.
_TESTS, _SECONDS = 3, 1.0
#: A value must be the same under this many other seeds, also in place of those that the test sets.
_SEEDS = 4
#: The values that each test holds, by its key.
Held = dict[str, list[ValueCheck]]


class AssertionAdder:
    def __init__(self, pool: SlotPool, suite: Suite, draft: PatchDraft, has_time: Callable[[], bool]) -> None:
        self._pool, self._suite, self._draft, self._has_time = pool, suite, draft, has_time

    def edits(self, survivors: Sequence[Candidate]) -> list[EditedTest]:
        unchecked = [each for each in survivors if each.mutant.cause == "unchecked"]
        opened = self._open_tests() if unchecked else {}
        reaching = {each: self._reaching(each, list(opened)) for each in unchecked}
        tests = {test.key: opened[test] for own in reaching.values() for test in own}
        if not tests or not self._has_time():
            return []
        functions = {each.placement.function.rpartition(".")[2] for each in unchecked}
        keys = self._keys([test for own in reaching.values() for test in own])
        patched = self._patched([each.reading(functions) for each in tests.values()], keys)
        runs = self._record(patched, keys)
        checks = {key: test.steady_checks([run.get(key, []) for run in runs]) for key, test in tests.items()}
        kills: dict[tuple[str, int], set[Candidate]] = {}

        def compare(slot: Slot, mutant: Candidate) -> None:
            own = [test for test in reaching[mutant] if checks[test.key]]
            held = (
                _read(patched, slot, self._keys(own), mutant, read_values=0)
                if own and self._has_time()
                else {}
            )
            for key in held.keys() & checks.keys():
                now = {each["expression"]: each for each in held[key]}
                for at, check in enumerate(checks[key]):
                    other = now.get(check["expression"])
                    if other and _is_plain(check) and readings.distance(check, other) == readings.FAR:
                        kills.setdefault((key, at), set()).add(mutant)

        self._pool.each(unchecked, compare)
        found: dict[str, EditedTest] = {}
        options = dict(sorted(kills.items()))
        for (key, at), own in greedy(options, set(unchecked), lambda each: cost(checks[each[0]][each[1]])):
            test = self._suite.tests[key]
            if key not in found and (
                edit := tests[key].asserting(checks[key][at], self._draft.layout(test.path))
            ):
                found[key] = EditedTest(
                    edit,
                    self._keys([test]),
                    test.id.partition("[")[0],
                    tuple(each for each in unchecked if each in own),
                )
        return list(found.values())

    def _open_tests(self) -> dict[Test, OpenTest]:
        """The quick tests that have a single case, so that one value can be expected of them."""
        suite, texts = self._suite, self._draft.texts
        edited = {key for each in self._draft.edits for key in each.keys}
        found = {}
        for test in suite.tests.values():
            is_single = "[" not in test.id
            if is_single and test.path in texts and test.seconds <= _SECONDS and test.key not in edited:
                found[test] = OpenTest.find(test.key, texts[test.path])
        return {test: each for test, each in found.items() if each}

    def _reaching(self, mutant: Candidate, tests: list[Test]) -> list[Test]:
        holders = {each.get("test") for each in (mutant.mutant.evidence or {}).get("values", ())}
        found = [test for test in tests if reaches(test.seen, mutant.source.path, mutant.placement)]
        return sorted(found, key=lambda test: test.id not in holders)[:_TESTS]

    def _keys(self, tests: Sequence[Test]) -> Keys:
        return tuple(test.key for test in with_support(list(self._suite.tests.values()), set(tests)))

    def _patched(self, edits: Sequence[FindingEdit], keys: Keys) -> PatchedSuite:
        paths = {each.path for each in edits}
        files = {
            path: applied(self._draft.texts[path], (each for each in edits if each.path == path)).encode()
            for path in paths
        }
        return PatchedSuite(self._pool, self._suite, files, keys)

    def _record(self, patched: PatchedSuite, keys: Keys) -> list[Held]:
        settings: list[RunOptions] = [{"read_values": jitter} for jitter in (0, 1, -1)]
        seeds = range(self._suite.seed + 1, self._suite.seed + 1 + _SEEDS)
        settings += [{"read_values": 0, "seed": seed, "shift_seeds": True} for seed in seeds]
        runs: list[Held] = [{} for _ in settings]

        def record(slot: Slot, at: int) -> None:
            least = Mode.COLD if "seed" in settings[at] else Mode.WARM
            runs[at] = _read(patched, slot, keys, None, least, **settings[at])

        self._pool.each(range(len(settings)), record)
        return runs


def _is_plain(check: ValueCheck) -> bool:
    """Whether a reader would expect the assertion: a whole value or an attribute, and no sample or detail."""
    is_item = re.search(r"\.\w+(\(\))?\[-?\d+\]$", check["expression"])
    return check["depth"] <= 2 and not (is_item or is_copy(check) or is_sample(check))


def _read(
    patched: PatchedSuite,
    slot: Slot,
    keys: Keys,
    mutant: Candidate | None,
    least: Mode = Mode.WARM,
    **options: Unpack[RunOptions],
) -> Held:
    held: Held = {}

    def listen(event: Event) -> None:
        if event["event"] == "replayed":
            held[event["answer"]["key"]] = event["answer"]["checks"]

    patched.run(slot, keys, mutant, least, **(options | {"stop": False, "listen": listen}))
    return held

"""Runs the search's scripts in workspaces, without a mutant and with one."""

import math
import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from mutascope.engine.execution.slot import Slot
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.fix.captured_calls import Captured
from mutascope.engine.fix.patched_suite import PRELOADING, PatchedSuite
from mutascope.engine.model.suite import Suite
from mutascope.fix.cases import CodeValue, parts
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import ReplayAnswer, ReplayBatch
from mutascope.probe.protocol import Event

#: The most and the fewest scripts for which a process is started.
_BATCH, _LEAST = 80, 4


class ReplayRunner:
    def __init__(self, pool: SlotPool, suite: Suite, captured: Captured, beside: str) -> None:
        """Scripts run in the folder of the test file with the most calls (or `beside`), for its conftests."""
        origins = Counter(case.test for case in captured.cases if case.test in suite.test_code)
        folder = posixpath.dirname(max(sorted(origins), key=origins.__getitem__, default=beside))
        path = posixpath.join(folder, "test_mutascope_replays.py")
        # Import the scripts' modules once for all forks, but only those that the tests load at collection.
        codes = [code for case in captured.cases for code in parts(case.call, CodeValue)]
        modules = {line.split()[1] for code in codes for line in code.imports}
        early = [name for name in sorted(modules) if _is_imported_early(suite, name)]
        lines = [f"try:\n    import {name}\nexcept ImportError:\n    pass\n" for name in early]
        self._key, self._pool, self._path = f"{path}::test_replays#0", pool, captured.path
        self._root = str(pool.slot().workspace.root)
        # `__test__` makes pytest collect it, whatever the project's naming rules.
        text = "".join([*lines, PRELOADING, "def test_replays():\n    pass\ntest_replays.__test__ = True\n"])
        self._patched = PatchedSuite(pool, suite, {path: text.encode()}, [self._key])
        self.has_time: Callable[[], bool] = lambda: True
        #: Why no script could be run at all.
        self.fault = ""

    def record(self, trials: Sequence[ReplayTrial]) -> list[ReplayAnswer | None]:
        answers: dict[ReplayTrial, ReplayAnswer] = {}

        def work(slot: Slot, batch: Sequence[ReplayTrial]) -> None:
            while batch and self.has_time():
                found, ending = self._run(slot, batch, None, True)
                found += [{"reason": ending}] if ending else []
                answers.update(zip(batch, found, strict=False))
                batch = batch[len(found) :] if found else ()

        batches = []
        # Ranks are forks, which need a process that has run no other script.
        for has_ranks in (False, True):
            own = [trial for trial in trials if trial.case.has_ranks == has_ranks]
            count = min(max(math.ceil(len(own) / _BATCH), self._pool.jobs), math.ceil(len(own) / _LEAST))
            batches += [own[start::count] for start in range(count)]
        self._pool.each(batches, work)
        return list(map(answers.get, trials))

    def compare(
        self, work: Mapping[Candidate, Sequence[ReplayTrial]], is_thorough: bool
    ) -> dict[Candidate, list[ReplayAnswer | None]]:
        answers: dict[Candidate, list[ReplayAnswer | None]] = {
            mutant: [None] * len(work[mutant]) for mutant in work
        }

        def compare(slot: Slot, mutant: Candidate) -> None:
            if self.has_time():
                found, ending = self._run(slot, work[mutant], mutant, is_thorough)
                found += [{"is_endless": True}] if ending else []
                answers[mutant][: len(found)] = found

        self._pool.each([mutant for mutant in work if work[mutant]], compare)
        return answers

    def _run(
        self, slot: Slot, trials: Sequence[ReplayTrial], mutant: Candidate | None, is_thorough: bool
    ) -> tuple[list[ReplayAnswer], str]:
        """Return the scripts' results, and why the process ended during the next script, if it did."""
        found: dict[str, ReplayAnswer] = {}

        def listen(event: Event) -> None:
            if event["event"] == "replayed":
                found[event["answer"]["key"]] = event["answer"]

        function = mutant.placement.function.rpartition(".")[2] if mutant else ""
        replay: ReplayBatch = {
            "function": function,
            "scripts": [trial.for_probe(str(at), function) for at, trial in enumerate(trials)],
            "path": [entry.replace(self._root, str(slot.workspace.root)) for entry in self._path],
            "is_thorough": is_thorough,
        }
        attempt = self._patched.run(slot, (self._key,), mutant, replay=replay, listen=listen)
        is_cut = attempt.running and attempt.running.key == str(len(found))
        if not (found or is_cut or mutant):
            skip_reason = next((each.reason for each in attempt.results), "")
            self.fault = slot.translated(skip_reason or attempt.explanation())
        ending = attempt.explanation().removesuffix(" in a replayed call") if is_cut else ""
        return list(found.values()), ending[:1].lower() + ending[1:]


def _is_imported_early(suite: Suite, module: str) -> bool:
    stem = "/" + module.replace(".", "/")
    return any(f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py")) for path in suite.at_import.lines)

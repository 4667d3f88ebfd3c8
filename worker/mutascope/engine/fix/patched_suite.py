"""Runs chosen tests in a workspace in which test files have been added or edited."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Unpack

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.execution.probe_process import ProbeLost
from mutascope.engine.execution.slot import RunOptions, Slot, mutant_options
from mutascope.engine.execution.slot_pool import SlotPool
from mutascope.engine.judging.controls import Controls
from mutascope.engine.model.plan import reaches
from mutascope.engine.model.suite import Mode, Suite
from mutascope.mutate.generate import Candidate

Keys = tuple[str, ...]
#: Source for the end of a test file. torch imports this module at the first optimizer or `gradcheck`,
#: which takes a second and sets up loggers. At collection, that happens once for all forks.
PRELOADING = """
if "torch" in __import__("sys").modules:
    with __import__("contextlib").suppress(ImportError):
        __import__("torch._dynamo")
"""


class PatchedSuite:
    def __init__(
        self, pool: SlotPool, suite: Suite, files: Mapping[str, bytes], keys: Iterable[str] | None
    ) -> None:
        """Only the files of `keys` are collected. None stands for what the run's arguments select."""
        self.pool, self._suite, self._mode = pool, suite, suite.mode
        own = dataclasses.replace(suite, test_code=[*suite.test_code, *files])
        if keys is not None:
            own.order = {key: suite.order.get(key, key) for key in keys}
            own.aside, own.exit_counts, own.shuts_down_cleanly = {}, False, False
        paths = list(dict.fromkeys(key.partition("::")[0] for key in own.order)) if keys is not None else []
        config = dataclasses.replace(pool.run_config(own), files=files, paths=paths)
        self._controls = Controls(pool, suite, config)

    def run(
        self,
        slot: Slot,
        keys: Keys | None,
        mutant: Candidate | None = None,
        least: Mode = Mode.WARM,
        **options: Unpack[RunOptions],
    ) -> Attempt:
        mode = max(self._mode, least)
        if mutant:
            path, placement, imported = mutant.source.path, mutant.placement, self._suite.at_import
            options |= mutant_options(mutant)
            # If the tests import the file late, we do not know what runs at import, so import it anew.
            if path not in imported.lines or reaches(imported, path, placement):
                mode = max(mode, Mode.COLD)
        with contextlib.suppress(ProbeLost):
            while (attempt := self._controls.run(slot, mode, keys, **options)).refusal:
                mode = Mode(mode + 1)
                self._mode = self._mode if mutant else mode
            return attempt
        return Attempt()

    def killed(
        self, claims: Sequence[tuple[Keys, Candidate]], has_time: Callable[[], bool] = lambda: True
    ) -> set[Candidate]:
        """Return the mutants that fail the tests paired with them. A hang is not counted as a kill."""
        found = set()

        def judge(slot: Slot, claim: tuple[Keys, Candidate]) -> None:
            attempt = self.run(slot, *claim) if has_time() else Attempt()
            if (attempt.failures or attempt.broken) and not attempt.lacks_gpu_memory:
                found.add(claim[1])

        self.pool.each(claims, judge)
        return found


def passed(attempt: Attempt) -> set[str]:
    return {result.key for result in attempt.results if result.outcome == "passed"}

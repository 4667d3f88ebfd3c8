"""Where a run's time goes."""

import contextlib
import statistics
from collections import defaultdict
from collections.abc import Iterator
from time import monotonic

#: The key of the summary in a report's `engine`.
TIME = "time"


class Timesheet:
    def __init__(self) -> None:
        self._phases: dict[str, float] = defaultdict(float)
        #: For each mutant: whether its code runs at import, its total seconds, and its seconds in tests.
        self._mutants: list[tuple[bool, float, float]] = []
        self._unavoidable: list[float] = []

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = monotonic()
        try:
            yield
        finally:
            self._phases[name] += monotonic() - began

    def seconds_in(self, *phases: str) -> float:
        return sum(self._phases[name] for name in phases)

    def add_mutant(self, is_static: bool, seconds: float, in_tests: float, needed: float) -> None:
        """`needed` are the seconds of only the tests that its verdict rests on, each run once."""
        self._mutants.append((is_static, seconds, in_tests))
        self._unavoidable.append(min(needed, in_tests))

    def summary(self, total: float, jobs: int, collection: float) -> dict[str, float]:
        """The wall-clock seconds of each phase, which add up to `total`. Empty if no mutant was tested.

        The baseline's `collection` counts as start-up. `unavoidable` is a part of `tests`.
        """
        if not self._mutants:
            return {}
        phases = self._phases
        tests = sum(in_tests for *_, in_tests in self._mutants) / jobs
        found = {
            "startUp": total - sum(phases.values()) + collection,
            "baseline": phases["baseline"] - collection,
            "setUp": phases["judging"] - tests,
            "tests": tests,
            "unavoidable": sum(self._unavoidable) / jobs,
            "diagnosis": phases["diagnosis"],
            "busy": sum(seconds for _, seconds, _ in self._mutants) / jobs / phases["judging"],
        }
        for name, wanted in (("bodyMutant", False), ("importMutant", True)):
            own = [whole - in_tests for is_static, whole, in_tests in self._mutants if is_static is wanted]
            if own:
                found[name] = statistics.median(own)
        return {name: round(value, 4) for name, value in found.items()}

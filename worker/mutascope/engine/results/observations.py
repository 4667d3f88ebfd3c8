"""Joins what the parts of a run have shown about the tests into the run's report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from mutascope.engine.results.report_builder import WITHOUT_GPU, note_lack_of_gpu
from mutascope.report.model import Report
from mutascope.report.sections.tolerances import merge_tolerances

T = TypeVar("T")


class Observations:
    def __init__(self, report: Report) -> None:
        self.report = report
        #: For each source of knowledge, oldest first, a report that has only its tests, findings and notes.
        self._parts: dict[object, Report] = {}
        #: The ids of the tests that did not run for lack of a GPU.
        self.without_gpu: set[str] = set()

    def put(self, key: object, part: Report, is_whole: bool = False) -> None:
        """Add or replace what `key` has shown. Where parts share a test file, the newest counts."""
        self._parts = {key: part} if is_whole else self._parts | {key: part}
        report, parts = self.report, list(self._parts.values())
        report.tests = list(_newest(parts, lambda each: each.tests, str))
        report.test_results = list(_newest(parts, lambda each: each.test_results, lambda each: each.name))
        report.findings = list(_newest(parts, lambda each: each.findings, lambda each: each.test))
        report.notes = list(dict.fromkeys(note for each in parts for note in each.notes))
        # The first part has all golden cases and optimizer checks, and later ones may repeat some.
        report.golden = max((each.golden for each in reversed(parts)), key=len)
        report.optimizers = max((each.optimizers for each in reversed(parts)), key=len)
        # An earlier part, run or shard may have tried more seeds.
        report.tolerances = merge_tolerances([*report.tolerances, *part.tolerances])
        report.engine |= part.engine
        counts = (each.engine.get(WITHOUT_GPU, 0) for each in parts)
        note_lack_of_gpu(report, max(len(self.without_gpu), *counts))


def _newest(
    parts: Sequence[Report], entries: Callable[[Report], Iterable[T]], test_of: Callable[[T], str]
) -> Iterator[T]:
    owners = {each.name.partition("::")[0]: part for part in parts for each in part.test_results}
    for part in parts:
        yield from (
            each for each in entries(part) if owners.get(test_of(each).partition("::")[0], part) is part
        )

"""Reports made without running a test."""

import dataclasses
import itertools

from mutascope.mutate.generate import generate
from mutascope.mutate.source import Source
from mutascope.report.model import FileReport, Report, Status

TESTS = ["tests/test_a.py::test_one", "tests/test_a.py::test_two[<b>]"]


def make_report(sources, statuses=(Status.SURVIVED, Status.KILLED, Status.NO_COVERAGE), **fields):
    """Real mutants, which get the statuses in turn."""
    files = {}
    for path, text in sources.items():
        files[path] = FileReport(text, [each.mutant for each in generate(Source(path, text))])
        tested = (mutant for mutant in files[path].mutants if not mutant.ignored_by)
        for mutant, status in zip(tested, itertools.cycle(statuses)):
            mutant.status = status
            mutant.covered_by = TESTS * (status in (Status.SURVIVED, Status.KILLED))
            mutant.killed_by = TESTS[:1] * (status is Status.KILLED)
    return Report(files, TESTS, **{"started": "2026-01-02T03:04:05+00:00", **fields})


def shard(report, number, count):
    files = {
        path: dataclasses.replace(file, mutants=file.mutants[number - 1 :: count])
        for path, file in report.files.items()
    }
    return dataclasses.replace(report, files=files, scope={"shard": f"{number}/{count}"})

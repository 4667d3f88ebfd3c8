"""Reports made without running a test."""

import copy
import itertools

from msgspec.structs import replace

from mutascope.mutate.generate import generate
from mutascope.report.model import SURVIVORS, FileReport, Report, Status
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.report.sections.remedies import Fix, Remedy
from mutascope.report.survivor_findings import merge_findings
from mutascope.syntax.source import SourceFile

TESTS = ["tests/test_a.py::test_one", "tests/test_a.py::test_two[<b>]"]
ASSERTION = {
    "test": TESTS[0],
    "path": "tests/test_a.py",
    "line": 7,
    "code": "assert_close(y, want, rtol=0, atol=0.01)",
    "tolerance": "rtol=0, atol=0.01",
    "moved": 0.004,
    "error": 0.0041,
    "errorWithout": 1e-10,
    "used": 0.41,
    "usedWithout": 1e-8,
    "proposal": "rtol=0, atol=2e-09",
    "killedByProposal": True,
}
EXPLANATIONS = {
    "within-tolerance": (
        "Tighten the tolerance in `test_one`.",
        {"summary": "The value moved by 0.004.", "assertion": ASSERTION},
    ),
    "skipped-tests": (
        "Run `test_cuda` on a GPU.",
        {
            "summary": "Only skipped tests name it.",
            "tests": [{"test": "t.py::test_cuda", "reason": "no GPU"}],
        },
    ),
}


def with_records(report):
    """Converts findings, golden cases and optimizer checks from plain dicts to their record types."""
    report.findings, report.golden = Finding.list_of(report.findings), GoldenCase.list_of(report.golden)
    report.optimizers = OptimizerTarget.list_of(report.optimizers)
    return report


def make_report(sources, statuses=(Status.SURVIVED, Status.KILLED, Status.NO_COVERAGE), **fields):
    """Makes a report with the sources' real mutants, which cycle through `statuses`."""
    files = {}
    for path, text in sources.items():
        files[path] = FileReport(text, [each.mutant for each in generate(SourceFile(path, text))])
        tested = (mutant for mutant in files[path].mutants if not mutant.ignored_by)
        for mutant, status in zip(tested, itertools.cycle(statuses)):
            mutant.status = status
            mutant.covered_by = TESTS * (status in (Status.SURVIVED, Status.KILLED))
            mutant.killed_by = TESTS[:1] * (status is Status.KILLED)
    return with_records(Report(files, TESTS, **{"started": "2026-01-02T03:04:05+00:00", **fields}))


def diagnosed(sources, **fields):
    """Makes a report with a kill matrix, whose survivors are `within-tolerance` or `skipped-tests`."""
    report = make_report(sources, **{"engine": {"matrix": True}, **fields})
    for _, mutant in report.mutants():
        if mutant.status in SURVIVORS:
            explain(mutant, "within-tolerance" if mutant.covered_by else "skipped-tests")
    killed = (mutant for _, mutant in report.mutants() if mutant.killed_by)
    for number, mutant in enumerate(killed):
        mutant.killed_how = "crash" if number % 2 else "assertion"
        if not number % 2:
            mutant.killed_by, mutant.crashed_in = TESTS, (TESTS[1],)
    report.findings = merge_findings(report.findings, (mutant for _, mutant in report.mutants()))
    return report


def explain(mutant, cause):
    mutant.cause, (mutant.next_step, mutant.evidence) = cause, copy.deepcopy(EXPLANATIONS[cause])
    return mutant


def new_file(path, text):
    """Returns a git patch that creates this file."""
    rows = text.splitlines(keepends=True)
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return header + f"@@ -0,0 +1,{len(rows)} @@\n" + "".join(f"+{row}" for row in rows)


def fix_of(report, name="pinned", code="def test_pinned():\r\n    assert scale(2) < 6\r\n"):
    """In each file, the first survivor gets a remedy, the second is a candidate, and the others are left."""
    fix = Fix(
        skipped={"a.py::load": "It opens a file."}, notes=["Add `tests` to the arguments."], seconds=2.5
    )
    for number, (path, file) in enumerate(report.files.items()):
        if ids := [mutant.id for mutant in file.mutants if mutant.status in SURVIVORS]:
            place = f"tests/test_{name}_{number}.py"
            fix.remedies.append(Remedy("golden", f"{place}::test_{name}", code, (ids[0],)))
            fix.patches[path] = new_file(place, code)
            fix.candidates += ids[1:2]
            fix.left |= dict.fromkeys(ids[2:], "No test calls it.")
    fix.patch = "".join(fix.patches.values())
    return fix


def shard(report, number, count):
    files = {
        path: replace(file, mutants=file.mutants[number - 1 :: count]) for path, file in report.files.items()
    }
    part = with_records(replace(report, files=files, scope={"shard": f"{number}/{count}"}))
    part.findings = merge_findings(part.findings, (mutant for _, mutant in part.mutants()))
    return part

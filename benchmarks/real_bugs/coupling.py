"""Judges the mutants of one fix: first by the earlier tests, and the survivors by the regression tests."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.real_bugs import mutants, mutmut_operator
from benchmarks.real_bugs.libraries import Commit
from benchmarks.real_bugs.mutants import MUTMUT, Variant
from benchmarks.real_bugs.selection import MAX_RERUN_SECONDS, Tests, tests_of
from benchmarks.real_bugs.workbench import VARIABLES, Workbench
from mutascope.mutate.ignore import RULES
from mutascope.report.document import read_report
from mutascope.report.lines import Lines
from mutascope.report.model import DETECTED, SURVIVORS, Mutant, Status

REPORT = "report.json"
MAX_RUN_TIME = "10m"
_NO_TESTS_RAN = 5


@dataclass(frozen=True)
class Judged:
    key: str
    tools: list[str]
    #: Its verdict under the earlier tests. `Pending` if it got none.
    status: str
    #: It survives the earlier tests, and a regression test kills it.
    is_coupled: bool


def judge(bench: Workbench, commit: Commit) -> list[Judged]:
    rows = bench.cached(commit, "judged", lambda: [asdict(each) for each in _judge(bench, commit)])
    return [Judged(**row) for row in rows]


def reported(report: Path) -> dict[str, Mutant]:
    """Returns a report's mutants by `mutants.key`, or none if the run has failed."""
    found = {}
    for path, file in read_report(report).files.items() if report.exists() else ():
        lines = Lines(file.source)
        for each in file.mutants:
            before, after = file.source[: lines.offset(each.start)], file.source[lines.offset(each.end) :]
            found[mutants.key(path, before + each.replacement + after)] = each
    return found


def earlier_arguments(commit: Commit, tests: Tests) -> list[str]:
    # `--deselect` takes a prefix. Mutascope sets aside the failing tests that cannot be deselected alone.
    alone = [test for test in tests.outdated if not any(other.startswith(test) for other in tests.earlier)]
    return [*commit.test_files("M"), *(f"--deselect={test}" for test in alone)]


def _judge(bench: Workbench, commit: Commit) -> list[Judged]:
    tests, variants = tests_of(bench, commit), mutants.variants(bench, commit)
    report = bench.results(commit) / REPORT
    if variants and not report.exists():
        _run_mutascope(bench, commit, tests, report)
    verdicts = reported(report)
    judged = []
    for key, variant in variants.items():
        status = verdicts[key].status if key in verdicts else Status.PENDING
        if status not in (*DETECTED, *SURVIVORS):
            # A failure of our engine must not count against mutmut, and must count against us.
            judged.append(Judged(key, sorted(variant.tools - {MUTMUT}), Status.PENDING, False))
            if MUTMUT not in variant.tools:
                continue
            variant.tools = {MUTMUT}
            is_killed = _fails(bench, commit, variant, tests.earlier, is_earlier=True)
            status = Status.KILLED if is_killed else Status.SURVIVED
        is_coupled = status in SURVIVORS and _fails(bench, commit, variant, tests.regression)
        judged.append(Judged(key, sorted(variant.tools), status, is_coupled))
    return judged


def _run_mutascope(bench: Workbench, commit: Commit, tests: Tests, report: Path) -> None:
    commit.check_out(from_parent=commit.test_files("M"))
    bench.compile()
    shutil.rmtree(bench.clone.folder / ".mutascope", ignore_errors=True)
    paths = [change.path for change in commit.source_changes]
    flags = [f"--mutate={path}:{line}" for path in paths for line in sorted(commit.fixed_lines(path))]
    # mutmut has no such rules, so its mutants in messages need a verdict. It leaves docstrings alone too.
    flags += [f"--no-ignore={rule}" for rule in RULES if rule not in ("docstring", "pragma")]
    flags += ["--jobs=1", f"--max-time={MAX_RUN_TIME}", f"--python={bench.python}", f"--report={report}"]
    arguments = [*bench.library.pytest_options, *earlier_arguments(commit, tests)]
    edits = {commit.text(path): mutants.mutmut_edits(bench, commit, path) for path in paths}
    with tempfile.TemporaryDirectory() as plugin, report.with_suffix(".log").open("w") as log:
        subprocess.run(
            [sys.executable, "-P", "-m", "mutascope", "run", *flags, "--", *arguments],
            cwd=bench.clone.folder,
            env={**VARIABLES, **mutmut_operator.install(Path(plugin), edits)},
            stdout=log,
            stderr=log,
            check=False,
        )


def _fails(
    bench: Workbench, commit: Commit, variant: Variant, tests: list[str], is_earlier: bool = False
) -> bool:
    """Whether one of the tests fails under plain pytest, with the mutant on disk."""

    def run() -> bool:
        commit.check_out(from_parent=commit.test_files("M") if is_earlier else ())
        bench.clone.write(variant.path, variant.text)
        files = sorted({test.partition("::")[0] for test in tests})
        code = bench.pytest(["-x", *files], MAX_RERUN_SECONDS, only=tests).code
        return code not in (0, _NO_TESTS_RAN)

    name = f"{'earlier' if is_earlier else 'regression'}-{mutants.key(variant.path, variant.text)}"
    return bool(bench.cached(commit, name, run))

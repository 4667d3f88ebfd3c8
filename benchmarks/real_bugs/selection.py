"""The rule that chooses the bugs and splits them into two halves. It looks at no mutant."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.real_bugs.libraries import Commit
from benchmarks.real_bugs.workbench import Workbench

SINCE = "2022-01-01T00:00:00Z"
BUGS_PER_LIBRARY = 9
MAX_SOURCE_LINES = 20
#: CPU seconds for one run of a commit's test files, with the import of the library but not that of torch.
MAX_TEST_SECONDS = 6
#: CPU seconds for any later run of them. A mutant that takes longer counts as killed.
MAX_RERUN_SECONDS = 4 * MAX_TEST_SECONDS
TUNING, HELD_OUT = "tuning", "held-out"
CHOSEN = "chosen"
LIST_FILE = Path(__file__).with_name("bugs.json")

_SAYS_FIX = re.compile(r"\b(fix|bug)", re.IGNORECASE)


class NotReproduced(Exception):
    """The tests of a chosen bug do not behave here as they did when it was chosen."""


class Bug(NamedTuple):
    library: str
    commit: str
    half: str


@dataclass(frozen=True)
class Tests:
    """What running a commit's tests has shown."""

    #: CHOSEN, or the part of the rule that excludes the commit.
    outcome: str
    #: The tests that fail on the parent's source and pass on the fix.
    regression: list[str] = field(default_factory=list)
    #: The tests in the parent's test files that pass on the fix, and those that fail on it.
    earlier: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)


def excluded_by_diff(commit: Commit) -> str:
    """Returns the part of the rule that excludes a commit without running it, or ""."""
    if not _SAYS_FIX.search(commit.subject):
        return "the subject has no word that starts with fix or bug"
    if not commit.source_changes:
        return "changes no source file"
    if not commit.test_files("M"):
        return "changes no existing test file"
    is_large = sum(change.size for change in commit.source_changes) > MAX_SOURCE_LINES
    if is_large or any(change.status != "M" for change in commit.source_changes):
        return f"changes over {MAX_SOURCE_LINES} source lines, or adds or removes a source file"
    return ""


def tests_of(bench: Workbench, commit: Commit) -> Tests:
    """Returns the tests of a chosen bug. They get more time than the rule gave, for a slower machine."""
    tests = _cached_tests(bench, commit, MAX_RERUN_SECONDS)
    if tests.outcome != CHOSEN:
        raise NotReproduced(tests.outcome)
    return tests


def _cached_tests(bench: Workbench, commit: Commit, seconds: int) -> Tests:
    stored = bench.cached(commit, f"tests-{seconds}", lambda: asdict(_run_tests(bench, commit, seconds)))
    return Tests(**stored)


def _run_tests(bench: Workbench, commit: Commit, seconds: int) -> Tests:
    too_slow = Tests(f"its test files take over {seconds} s")
    files, earlier_files = commit.test_files("AM"), commit.test_files("M")

    commit.check_out(from_parent=[change.path for change in commit.source_changes])
    bench.compile()
    buggy = bench.pytest(files, seconds)
    if buggy.code is None:
        return too_slow
    if buggy.code not in (0, 1):
        return Tests("its test files cannot be collected on the parent's source")

    commit.check_out()
    failing = buggy.tests("failed")
    regression = bench.pytest(files, seconds, only=failing).tests("passed") if failing else []
    if not regression:
        return Tests("no test fails on the parent's source and passes on the fix")

    commit.check_out(from_parent=earlier_files)
    earlier = bench.pytest(earlier_files, seconds)
    if earlier.code is None:
        return too_slow
    if not earlier.tests("passed"):
        return Tests("no earlier test passes on the fix")
    return Tests(CHOSEN, regression, earlier.tests("passed"), earlier.tests("failed"))


def choose(bench: Workbench) -> tuple[list[str], Counter[str]]:
    """Returns a library's newest commits that meet the rule, and how many commits had each outcome."""
    chosen: list[str] = []
    outcomes: Counter[str] = Counter()
    for commit in bench.clone.history(SINCE):
        if not (outcome := excluded_by_diff(commit)):
            outcome = _cached_tests(bench, commit, MAX_TEST_SECONDS).outcome
            print(bench.library.name, commit.id[:10], outcome, flush=True)
        outcomes[outcome] += 1
        if outcome == CHOSEN:
            chosen.append(commit.id)
        if len(chosen) == BUGS_PER_LIBRARY:
            break
    return chosen, outcomes


def split(commits: dict[str, list[str]]) -> list[Bug]:
    """Deals the commits to the halves in turn: by library, and within one by the SHA-256 of their ids."""
    ordered = [
        (library, id)
        for library in sorted(commits)
        for id in sorted(commits[library], key=lambda id: hashlib.sha256(id.encode()).digest())
    ]
    return [Bug(library, id, (HELD_OUT, TUNING)[place % 2]) for place, (library, id) in enumerate(ordered)]


def write_list(bugs: list[Bug], outcomes: Counter[str]) -> None:
    rows = ",\n".join(f"  {json.dumps(bug)}" for bug in bugs)
    counts = json.dumps(dict(outcomes.most_common()), indent=2)
    LIST_FILE.write_text(f'{{"bugs": [\n{rows}\n], "commits": {counts}}}\n')


def read_list() -> list[Bug]:
    return [Bug(*row) for row in json.loads(LIST_FILE.read_text())["bugs"]]

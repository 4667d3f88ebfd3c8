"""Measures how many real bugs of PyTorch libraries are coupled to a mutant. See docs/real-bugs.md.

    python -m benchmarks.real_bugs run FOLDER        # judges the mutants of the bugs in bugs.json
    python -m benchmarks.real_bugs report FOLDER     # prints the tables
    python -m benchmarks.real_bugs confirm FOLDER    # checks coupled mutants with a new pytest process
    python -m benchmarks.real_bugs select FOLDER     # applies the rule anew, and rewrites bugs.json

FOLDER takes the clones, an environment and the results. A stage that has a result there is not repeated.
"""

import argparse
import contextlib
import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.real_bugs import confirmation, coupling, selection, summary
from benchmarks.real_bugs.libraries import LIBRARIES, Commit
from benchmarks.real_bugs.selection import HELD_OUT, TUNING, Bug
from benchmarks.real_bugs.workbench import Workbench


def select(folder: Path, clones: Path | None) -> None:
    commits: dict[str, list[str]] = {}
    outcomes: Counter[str] = Counter()
    for name, library in LIBRARIES.items():
        with contextlib.closing(Workbench(library, folder, clones)) as bench:
            commits[name], counted = selection.choose(bench)
        outcomes += counted
    selection.write_list(selection.split(commits), outcomes)


def fixes(bugs: list[Bug], folder: Path, clones: Path | None) -> Iterator[tuple[Workbench, Commit]]:
    for name, group in itertools.groupby(bugs, key=lambda bug: bug.library):
        with contextlib.closing(Workbench(LIBRARIES[name], folder, clones)) as bench:
            for bug in group:
                print(name, bug.commit[:10], file=sys.stderr, flush=True)
                yield bench, bench.clone.commit(bug.commit)


def run(bugs: list[Bug], folder: Path, clones: Path | None) -> int:
    code = 0
    for bench, commit in fixes(bugs, folder, clones):
        try:
            coupling.judge(bench, commit)
        except selection.NotReproduced as error:
            print(f"This bug does not reproduce here: {error}.", file=sys.stderr)
            code = 1
    return code


def report(bugs: list[Bug], folder: Path) -> None:
    results = [summary.Result.read(folder, bug) for bug in bugs]
    halves = {half: [each for each in results if each.bug.half == half] for half in (HELD_OUT, TUNING)}
    for name, part in halves.items():
        if part:
            print(f"## {name}\n", summary.by_bug(part), summary.shares(part), summary.ranking(part), sep="\n")
    if all(halves.values()):
        print("## both halves\n", summary.shares(results), summary.ranking(results), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["run", "report", "confirm", "select"])
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--clones", type=Path, help="a folder with a clone of each library, in place of GitHub"
    )
    parser.add_argument("--half", choices=[TUNING, HELD_OUT])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth bug")
    options = parser.parse_args()

    if options.command == "select":
        select(options.folder, options.clones)
        return 0
    bugs = [bug for bug in selection.read_list() if options.half in (None, bug.half)][:: options.every]
    if options.command == "report":
        report(bugs, options.folder)
    elif options.command == "run":
        return run(bugs, options.folder, options.clones)
    else:
        answers: Counter[bool] = Counter()
        for bench, commit in fixes(bugs, options.folder, options.clones):
            answers.update(confirmation.confirm(bench, commit))
        print(f"{answers[True]} of {answers[True] + answers[False]} coupled mutants are confirmed")
        return 1 if answers[False] else 0
    return 0


if __name__ == "__main__":
    sys.exit(main())

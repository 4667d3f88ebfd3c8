"""Replays a repository's last commits, and compares runs that keep their map and cache with runs without.

    python -m benchmarks.scale.replay REPOSITORY --python EXE [--commits N] [--sample N] [-- PYTEST_ARGS]

Each commit is run with `--since` its parent. The run to compare with has `--no-cache --all-tests`, so each of
its survivors has passed the whole suite. Exits with 1 if a verdict differs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from mutascope.report.document import read_report
from mutascope.report.model import DETECTED, SURVIVORS, Status

#: `mutascope`, but it relies on the map even where the whole suite is so quick that it would run anyway.
MUTASCOPE = """
from mutascope.cli.main import main
from mutascope.engine.parts import other_files

other_files.QUICK_SECONDS = 0
main()
"""


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True)


def verdicts(folder: Path, commit: str, arguments: list[str]) -> tuple[dict[str, str], str]:
    """Returns the verdicts by mutant, or the exit code if the run fails, and what it printed."""
    git(folder, "checkout", "--quiet", "--detach", commit)
    report = folder.with_suffix(".json")
    command = [
        sys.executable,
        "-c",
        MUTASCOPE,
        "run",
        f"--since={commit}^",
        f"--report={report}",
        *arguments,
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        return {"exit": f"exit code {done.returncode}"}, done.stderr
    judged = (
        each
        for _, each in read_report(report).mutants()
        if each.status not in (Status.PENDING, Status.IGNORED)
    )
    # Whether a failure or a hang comes first depends on the order of the tests.
    return {
        each.id: "Detected" if each.status in DETECTED else each.status.value for each in judged
    }, done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument("--commits", type=int, default=50)
    parser.add_argument("--sample", type=int, help="judge at most this many mutants of each commit")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    arguments = [f"--python={options.python}", "--no-diagnosis"]
    arguments += [f"--sample={options.sample}"] if options.sample else []
    arguments += sys.argv[split:]
    commits = git(options.repository, "rev-list", "--first-parent", f"-{options.commits}", "HEAD").split()
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        kept, fresh = Path(scratch, "kept"), Path(scratch, "fresh")
        for folder in kept, fresh:
            git(Path(scratch), "clone", "--quiet", str(options.repository.absolute()), str(folder))
        for commit in reversed(commits):
            ours, said = verdicts(kept, commit, arguments)
            theirs, _ = verdicts(fresh, commit, ["--no-cache", "--all-tests", *arguments])
            differing = {
                id: (ours.get(id), theirs.get(id)) for id in ours | theirs if ours.get(id) != theirs.get(id)
            }
            totals.update(ours.values())
            totals["differing"] += len(differing)
            if "Running the tests without mutants" not in said:
                totals["survivors without the whole suite"] += sum(
                    each in SURVIVORS for each in ours.values()
                )
            print(commit[:9], dict(Counter(ours.values())), differing or "", flush=True)
    print(f"{len(commits)} commits:", dict(totals))
    sys.exit(bool(totals["differing"]))


if __name__ == "__main__":
    main()

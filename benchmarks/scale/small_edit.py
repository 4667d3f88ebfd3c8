"""How long a small edit of a large repository takes, as a ratio to plain pytest on its test file.

    python -m benchmarks.scale.small_edit NAME FOLDER --python EXE [OPTIONS] [-- PYTEST_ARGS]

FOLDER is a clean git checkout of the library NAME, in the version that `EDITS` names. It is copied.
--map adds the rows that need a pass of the whole suite, and --whole those of a plain `mutascope run`.
--server adds a pull request, after a job on the edited file at its base.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from benchmarks.server.pulls import open_bench


class Edit(NamedTuple):
    source: str
    tests: str
    old: str
    new: str


EDITS = {
    # The source distribution of pytorch-ignite 0.5.5. It needs scikit-learn, and pytest-order.
    "ignite": Edit(
        "ignite/metrics/regression/r2_score.py",
        "tests/ignite/metrics/regression/test_r2_score.py",
        "torch.sum(torch.pow(y, 2)).to",
        "(y**2).sum().to",
    ),
    # The source distribution of optax 0.2.9. It needs jax 0.10.2, absl-py and chex.
    "optax": Edit(
        "optax/losses/_regression.py",
        "optax/losses/_regression_test.py",
        "0.5 * quadratic**2 + delta * linear",
        "delta * linear + quadratic**2 / 2",
    ),
    # Commit b4f5a78a1 of kornia. It needs kornia_rs.
    "kornia": Edit(
        "kornia/losses/dice.py",
        "tests/losses/test_dice.py",
        "2.0 * intersection / (cardinality + eps)\n    dice_loss = -dice_score + 1.0",
        "intersection * 2.0 / (eps + cardinality)\n    dice_loss = 1.0 - dice_score",
    ),
}
MUTASCOPE = [sys.executable, "-m", "mutascope"]
#: A run that has not shown what is waited for after this many seconds is stopped.
PATIENCE = "--max-time=30m"


def seconds_of(command: Sequence[str], folder: Path) -> float:
    began = monotonic()
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return monotonic() - began


def until(command: Sequence[str], folder: Path, is_reached: Callable[[str], bool]) -> float:
    """The seconds until a line of the command's output is the awaited one. The command is then stopped."""
    began = monotonic()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        assert run.stdout
        seconds = monotonic() - began if any(map(is_reached, run.stdout)) else float("nan")
        run.terminate()
        run.communicate()
    return seconds


def event_in(line: str) -> dict[str, Any]:
    return json.loads(line) if line.startswith('{"event"') else {}


def all_answered(must_be_final: bool) -> Callable[[str], bool]:
    planned: list[int] = []
    answered: set[str] = set()

    def is_reached(line: str) -> bool:
        event = event_in(line)
        if event.get("event") == "plan":
            planned.append(event["mutants"])
        elif event.get("event") == "verdict" and (event["final"] or not must_be_final):
            answered.add(event["id"])
        return bool(planned) and len(answered) >= planned[-1]

    return is_reached


def commit_settings(folder: Path, settings: dict[str, object]) -> None:
    """The repository starts anew, so that a shallow or partial clone can be served too."""
    shutil.rmtree(folder / ".git")
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (folder / "mutascope.toml").write_text(text)
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
    for command in ("init -qb main", "add -A", "commit -qm Start"):
        subprocess.run([*git, *command.split()], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=EDITS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument("--map", action="store_true")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--server", action="store_true")
    parser.add_argument("--logs", action="store_true", help="Print the logs of the server's jobs")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, for_pytest = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    edit, pytest = EDITS[options.name], [options.python, "-m", "pytest"]

    def mutascope(*arguments: str) -> list[str]:
        return [*MUTASCOPE, *arguments, f"--python={options.python}", "--", *for_pytest]

    def row(what: str, seconds: float, reference: float) -> None:
        print(
            f"{options.name:8} {what:34} {seconds:7.1f} s  {seconds / reference:5.2f} of {reference:.1f} s",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(options.folder, Path(scratch, options.name), symlinks=True))
        source = folder / edit.source
        original, since = source.read_text(), mutascope("run", "--since=HEAD", "--events=-", PATIENCE)
        edited = original.replace(edit.old, edit.new)
        if edited == original:
            raise SystemExit(f"{options.folder} lacks the code to edit. Is it a clean checkout?")
        plain = min(seconds_of([*pytest, edit.tests], folder) for _ in range(2))
        source.write_text(edited)
        row("No map: all have a verdict", until(since, folder, all_answered(must_be_final=False)), plain)
        source.write_text(original)
        shutil.rmtree(folder / ".mutascope")
        if options.whole:
            whole = mutascope("run", "--events=-", "--max-time=5m")
            row("Plain run: the estimate", until(whole, folder, lambda line: "may take" in line), plain)
            first = until(whole, folder, lambda line: event_in(line).get("status") == "Survived")
            row("Plain run: the first survivor", first, plain)
            shutil.rmtree(folder / ".mutascope")
        if options.map:
            one_pass = seconds_of([*pytest, "--continue-on-collection-errors", *for_pytest], folder)
            row("Making the map", seconds_of(mutascope("map"), folder), one_pass)
            source.write_text(edited)
            row("With a map: all are final", until(since, folder, all_answered(must_be_final=True)), plain)
            source.write_text(original)
        if options.server:
            commit_settings(folder, {"mutate": edit.source, "pytest-args": for_pytest})
            with open_bench(Path(scratch), folder, options.python) as bench:
                row("Server: a job on the edited file", bench.baseline(), plain)
                seconds, _ = bench.review(lambda *_: source.write_text(edited))
                row("Server: from push to comment", seconds, plain)
                print(*(bench.fleet.log(job) for job in (1, 2) if options.logs), sep="\n")


if __name__ == "__main__":
    main()

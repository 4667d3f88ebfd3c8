"""Executed mutants per second, for Mutascope and its peers, in turns within one sitting.

Each gets a new copy of the workload, the same packages, the same number of workers and one thread
for each. The time is that of the whole process. All figures are medians over the rounds.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import corpus
from benchmarks.support import tools
from benchmarks.support.timing import Failed, Usage, Workload, add_packages, make_interpreter, table
from benchmarks.support.tools import Result, Setup

DEFAULT = ["splines", "losses", "warmup", "layers", "adahessian", "classifier", "madgrad"]
#: The workloads of the mean. The tests of the others train, and mutmut makes no mutant in madgrad's `step()`.
IN_MEAN = DEFAULT[:4]
_PHASES = {
    "startUp": "Start-up",
    "baseline": "Baseline",
    "setUp": "Fork and set-up",
    "tests": "Tests",
    "diagnosis": "Diagnosis",
}

Tool = Callable[[Workload, Path, Setup], Result]
#: Each tool's results on a workload. A tool that cannot run the workload has none.
Results = dict[Tool, list[Result]]


def set_up(scratch: Path, workloads: list[Workload], newer: Path | None) -> dict[Tool, Setup]:
    """Each peer sees only its own packages, since some bring a pytest plugin."""
    usual = Setup(make_interpreter(scratch / "venv", workloads), scratch / "venv" / "more")
    python = make_interpreter(scratch / "irradiate", workloads, tools.IRRADIATE)
    setups: dict[Tool, Setup] = {tools.mutascope: usual, tools.mutmut: usual}
    setups[tools.irradiate] = Setup(python, scratch / "irradiate" / "more")
    if newer:
        add_packages(newer, scratch / "moonbuggy", workloads, tools.MOONBUGGY)
        setups[tools.moonbuggy] = Setup(newer, scratch / "moonbuggy")
    elif sys.version_info >= (3, 12):
        python = make_interpreter(scratch / "moonbuggy", workloads, tools.MOONBUGGY)
        setups[tools.moonbuggy] = Setup(python, scratch / "moonbuggy" / "more")
    else:
        print("moonbuggy is left out, as it needs Python 3.12. See --newer-python.", file=sys.stderr)
    return setups


def compare(name: str, pristine: Path, setups: dict[Tool, Setup], rounds: int, peer_rounds: int) -> Results:
    results: Results = {tool: [] for tool in setups}
    for number in range(rounds):
        due = list(setups) if number < peer_rounds else [tools.mutascope, tools.mutmut]
        for tool in [each for each in due if results[each] or not number][:: -1 if number % 2 else 1]:
            project = shutil.copytree(pristine, pristine.with_name(f"{name}-{tool.__name__}-{number}"))
            try:
                result = tool(corpus.WORKLOADS[name], project, setups[tool])
            except (Failed, FileNotFoundError) as error:
                if tool is tools.mutascope:
                    raise
                print(f"{name}, {tool.__name__}: {str(error)[-600:]}", file=sys.stderr)
                continue
            print(f"{name}, {tool.__name__}: {result}", file=sys.stderr)
            results[tool] += [result] if result.detected else []
    return results


def _rate(results: list[Result]) -> float:
    return median(each.rate for each in results) if results else 0.0


def _ratio(results: Results) -> float:
    return _rate(results[tools.mutascope]) / _rate(results[tools.mutmut]) if results[tools.mutmut] else 0.0


def rates(found: dict[str, Results]) -> str:
    def cell(results: list[Result]) -> str:
        count = results and results[0].detected + results[0].survived
        return f"{_rate(results):.1f} ({count})" if results else "no result"

    rows = [
        [name, *map(cell, each.values()), f"{_ratio(each):.2f}" if _ratio(each) else ""]
        for name, each in found.items()
    ]
    text = table(["Workload", *(tool.__name__ for tool in next(iter(found.values()))), "To mutmut"], *rows)
    counted = [_ratio(each) for name, each in found.items() if name in IN_MEAN and _ratio(each)]
    return text + (f"\nGeometric mean of {len(counted)}: {geometric_mean(counted):.2f}\n" if counted else "")


def whole_times(found: dict[str, Results], plain: dict[str, Usage]) -> str:
    """The limit is one plain pytest, and the test runs that the verdicts rest on, spread over the workers."""
    rows = []
    for name, results in found.items():
        times = [median(each.usage.seconds for each in own) if own else 0 for own in results.values()]
        limit = plain[name].seconds + median(
            (each.time or {})["unavoidable"] for each in results[tools.mutascope]
        )
        cells = [f"{seconds:.1f}" if seconds else "" for seconds in (*times, limit)]
        rows.append([name, *cells, f"{times[0] / limit:.1f}"])
    names = [tool.__name__ for tool in next(iter(found.values()))]
    return table(["Seconds", *names, "Limit", "Ours to the limit"], *rows)


def memory(found: dict[str, Results], plain: dict[str, Usage]) -> str:
    rows = []
    for name, results in found.items():
        peaks = [median(each.usage.memory for each in own) if own else 0 for own in results.values()]
        cells = [f"{peak:,.0f}" if peak else "" for peak in (*peaks, plain[name].memory)]
        rows.append([name, *cells, f"{peaks[0] / plain[name].memory:.2f}"])
    names = [tool.__name__ for tool in next(iter(found.values()))]
    return table(["Peak MiB", *names, "Plain pytest", "Ours to plain"], *rows)


def breakdown(found: dict[str, Results]) -> str:
    rows = []
    for name, results in found.items():
        ours = results[tools.mutascope]
        times = [dict(each.time or {}) for each in ours]
        for time, result in zip(times, ours, strict=True):  # count process start and exit as start-up
            time["startUp"] += result.usage.seconds - sum(time[phase] for phase in _PHASES)
        typical = {key: median(time[key] for time in times) for key in times[0]}
        costs = [
            f"{1000 * typical[key]:.0f}" if key in typical else "" for key in ("bodyMutant", "importMutant")
        ]
        share = ours[0].survived / (ours[0].survived + ours[0].detected)
        rows.append(
            [
                name,
                f"{share:.0%}",
                *(f"{typical[key]:.1f}" for key in _PHASES),
                *costs,
                f"{typical['busy']:.1%}",
            ]
        )
    return table(["Seconds", "Survivors", *_PHASES.values(), "Body, ms", "Import, ms", "Busy"], *rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=DEFAULT, help=", ".join(corpus.WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--peer-rounds", type=int, default=3, help="at most so many for irradiate and moonbuggy"
    )
    parser.add_argument(
        "--newer-python", type=Path, help="3.12 or newer with torch and pytest, for moonbuggy"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - corpus.WORKLOADS.keys():
        parser.error(f"no such workload: {', '.join(unknown)}")
    found, plain = {}, {}
    with tempfile.TemporaryDirectory(prefix="speed-") as folder:
        scratch = Path(folder)
        setups = set_up(scratch, [corpus.WORKLOADS[name] for name in options.names], options.newer_python)
        for name in options.names:
            corpus.unpack(workload := corpus.WORKLOADS[name], scratch / name)
            copy = shutil.copytree(scratch / name, scratch / f"{name}-plain")
            plain[name] = tools.plain_pytest(workload, copy, setups[tools.mutascope].python)
            found[name] = compare(name, scratch / name, setups, options.rounds, options.peer_rounds)
    print(rates(found), whole_times(found, plain), memory(found, plain), breakdown(found), sep="\n")


if __name__ == "__main__":
    main()

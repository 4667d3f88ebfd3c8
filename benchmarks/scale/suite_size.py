"""How the cost of a run grows with the suite: the same mutants against 5,000 tests and against 500."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.support.timing import JOBS, measured, table

_FUNCTIONS, _TESTS_PER_FILE = 10, 50
#: No test checks `spare`, so each function has survivors as well as kills.
_FUNCTION = "def scale_{0}(x):\n    spare = x - {0}\n    return x * 3 + {0}, spare\n\n\n"
_TEST = "def test_{0}():\n    assert scaling.scale_{1}({0})[0] == {2}\n\n\n"


def write_project(project: Path, tests: int) -> None:
    """Writes a project in which a tenth of each file's tests cover each function."""
    (project / "tests").mkdir(parents=True)
    (project / "scaling.py").write_text("".join(_FUNCTION.format(n + 1) for n in range(_FUNCTIONS)))
    for first in range(0, tests, _TESTS_PER_FILE):
        cases = ((n + 2, n % _FUNCTIONS + 1) for n in range(first, min(tests, first + _TESTS_PER_FILE)))
        text = "".join(_TEST.format(x, function, x * 3 + function) for x, function in cases)
        (project / "tests" / f"test_{first:05}.py").write_text(f"import scaling\n\n\n{text}")
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)


def _cost(project: Path) -> tuple[float, float]:
    """The seconds that a run takes, and its peak memory in MiB."""
    flags = "--no-cache", f"--jobs={JOBS}", f"--python={sys.executable}", "--mutate=scaling.py"
    return measured([sys.executable, "-m", "mutascope", "run", *flags], project)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=5000, help="the size of the larger suite")
    many = parser.parse_args().tests
    costs = []
    with tempfile.TemporaryDirectory(prefix="suite-size-") as folder:
        for tests in (many, many // 10):
            write_project(project := Path(folder, str(tests)), tests)
            costs.append(_cost(project))
    rows = [
        [name, f"{large:,.1f} {unit}", f"{small:,.1f} {unit}", f"{large / small:.2f}"]
        for name, unit, large, small in zip(("Time", "Peak memory"), ("s", "MiB"), *costs, strict=True)
    ]
    print(table(["Cost", f"{many:,} tests", f"{many // 10:,} tests", "Ratio"], *rows))


if __name__ == "__main__":
    main()

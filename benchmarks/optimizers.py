"""Run the default checks on whole libraries, time them, and see that their known defects are found.

    python -m benchmarks.optimizers [--jobs N] [--reports DIR]

The ratio is to 100,000 steps of torch's Adam in one process, which shows how quick the machine is just then.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from mutascope.report.document import read_report

REQUIRED = ("pytorch-optimizer==4.1.0", "torch-optimizer==0.3.0", "pytorch-ranger==0.1.1")
#: For each package, the checks that must fail.
DEFECTS = {
    "torch.optim": (),
    "torch_optimizer": (
        "AdaBound/add-param-group",
        "MADGRAD/add-param-group",
        "Lookahead/resume",
        "SGDW/effects",
    ),
    "pytorch_optimizer": ("AdaBound/add-param-group", "Muon/add-param-group", "Kron/resume-bfloat16"),
}
_YARDSTICK = """
import torch
(weight := torch.ones(5)).grad = torch.ones(5)
optimizer = torch.optim.Adam([weight])
for _ in range(100_000):
    optimizer.step()
"""


def _seconds(folder: str, *arguments: str) -> float:
    began = time.monotonic()
    variables = os.environ | {"PYTHONPATH": folder}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, check=False
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr.decode())
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--reports", type=Path, help="keep the reports there")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", folder, *REQUIRED], check=True
        )
        yardstick = _seconds(folder, "-c", _YARDSTICK)
        print(f"100,000 steps of Adam: {yardstick:.1f} s\n")
        print(
            "| Package | Targets | Passed | Failed | Warned | Skipped | Seconds | Ratio |\n|---|"
            + "---:|" * 7
        )
        for package, defects in DEFECTS.items():
            file = Path(options.reports or folder, f"{package}.json").absolute()
            flags = f"--python={sys.executable}", f"--jobs={options.jobs}", f"--report={file}"
            seconds = _seconds(folder, "-m", "mutascope", "optim", package, *flags)
            targets = read_report(file).optimizers
            statuses = {
                f"{target['target'].partition(':')[2]}/{check['name']}": check["status"]
                for target in targets
                for check in target["checks"]
            }
            failed = {name for name, status in statuses.items() if status == "failed"}
            if wrong := set(defects) - failed if defects else failed:
                raise SystemExit(f"{package} is misjudged in: {', '.join(sorted(wrong))}")
            counts = Counter(statuses.values())
            cells = " | ".join(f"{counts[status]:,}" for status in ("passed", "failed", "warned", "skipped"))
            print(
                f"| {package} | {len(targets)} | {cells} | {seconds:.0f} | {seconds / yardstick:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

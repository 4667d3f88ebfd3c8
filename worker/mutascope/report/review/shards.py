"""One report from those of a run's shards."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from mutascope.errors import BadInput
from mutascope.report import findings, golden, optimizers, patches
from mutascope.report.model import FileReport, Report, joint_estimate


def joined(parts: Sequence[Report]) -> Report:
    """Several must be all the shards of one run, since a gate cannot be judged on a part."""
    if len(parts) == 1:
        return parts[0]
    found = Counter(part.scope.get("shard", "") for part in parts)
    if found != Counter(f"{number + 1}/{len(parts)}" for number in range(len(parts))):
        names = ", ".join(name[:20] or "no shard" for name in sorted(found.elements())[:20])
        raise BadInput(f"Several reports must be all the shards of one run, each once. These are: {names}.")
    if len({(part.commit, part.scope.get("since"), part.changes.get("base")) for part in parts}) > 1:
        raise BadInput("The shards are not of one run: their commits or their --since differ.")
    files: dict[str, FileReport] = {}
    for part in parts:
        for path, file in part.files.items():
            whole = files.setdefault(path, dataclasses.replace(file, mutants=[]))
            if whole.source != file.source:
                raise BadInput(f"The shards are not of one run: their copies of {path[:200]} differ.")
            whole.mutants += file.mutants
    mutants = (mutant for file in files.values() for mutant in file.mutants)
    return dataclasses.replace(
        parts[0],
        files=files,
        tests=list(dict.fromkeys(test for part in parts for test in part.tests)),
        complete=all(part.complete for part in parts),
        stated_estimate=joint_estimate((part.stated_estimate, part.counts) for part in parts),
        scope={name: value for name, value in parts[0].scope.items() if name != "shard"},
        skipped_files={path: why for part in parts for path, why in part.skipped_files.items()},
        other_files=sorted({path for part in parts for path in part.other_files} - files.keys()),
        findings=findings.gathered((each for part in parts for each in part.findings), mutants),
        golden=golden.merged(each for part in parts for each in part.golden),
        optimizers=optimizers.merged(each for part in parts for each in part.optimizers),
        fix=patches.joined([part.fix for part in parts if part.fix]),
    )

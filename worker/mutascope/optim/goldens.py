"""Records and checks a target's trajectory or curve, in the file format of the `golden` fixture."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable

import torch

from ..errors import BadInput
from ..golden.fixtures import storage
from ..golden.fixtures.recorder import FROZEN, UPDATE
from ..golden.values import Numbers, Record, freeze
from .plan import file_stem
from .trial import Trial
from .verdicts import Failure

#: For each run, its tensors by name.
Stored = dict[str, dict[str, Any]]
_ADVICE = "To record it, run mutascope optim --update, or pytest --golden-update."


def check(trial: Trial, actual: Stored, compare: Callable[[Stored], None]) -> None:
    """Record the golden, or pass it to `compare`, which raises Failure. Only a run on the CPU records."""
    path = trial.subject.home / str(trial.suite.golden) / f"{file_stem(trial.subject)}.json"
    mode, name = trial.mode if trial.device == "cpu" else FROZEN, os.path.relpath(path)
    trial.context, trial.script = "", None
    if not path.exists():
        if mode == FROZEN:
            raise Failure(f"There is no golden file {name}. {_ADVICE}")
        storage.save(path, freeze(actual))
        trial.result |= {"change": "recorded", "message": f"Recorded {name}."}
        return
    try:
        compare(_load(path))
    except (Failure, BadInput) as error:
        if mode != UPDATE:
            raise Failure(f"{error}\nThe golden file is {name}. {_ADVICE}") from None
        storage.save(path, freeze(actual))
        trial.result |= {"change": "updated", "message": f"Updated {name}. {error}"}


def _load(path: Path) -> Stored:
    stored: Stored = {}
    runs = storage.load(path)
    for label, run in runs.items.items() if isinstance(runs, Record) else ():
        columns = run.items if isinstance(run, Record) else {}
        stored[label] = {
            name: torch.tensor(each.flat(), dtype=torch.float64).reshape(each.shape)
            for name, each in columns.items()
            if isinstance(each, Numbers) and each.dtype == "float64"
        }
    if not stored or not all(stored.values()):
        raise BadInput(f"{path.name} is not a golden file of an optimizer or a scheduler.")
    return stored

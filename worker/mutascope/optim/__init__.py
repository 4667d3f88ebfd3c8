"""Finds defects in optimizers, schedulers, loss scalers and weight averagers.

A suite that names the targets comes in. Each check of each target becomes a pytest item, and its entry for
the report goes out, with a script that reproduces any failure. `catalogue` lists the checks, `plan` chooses
them, `runner` runs one, and `checks/` has their code.

Like `golden`, this package runs in the tested interpreter. The engine imports only `suites` and `catalogue`,
which do not need torch.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Callable

__all__ = ["checks_for"]


def checks_for(*targets: Any, **settings: Any) -> Callable[..., None]:
    """Return a test with one item for each check, as in `test_adamw = checks_for(AdamW)`.

    It takes the settings of a suite, with objects in place of names. Paths start at the caller's folder.
    """
    from .items import as_test
    from .plan import plan
    from .suites import read_suite

    fields = {name.replace("_", "-"): value for name, value in settings.items()}
    caller = Path(sys._getframe(1).f_globals.get("__file__", "tests.py")).absolute()
    suite = read_suite(caller.stem, {"target": list(targets), **fields})
    return as_test(plan(suite, caller.parent))

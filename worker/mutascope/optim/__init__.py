"""Finds defects in optimizers, schedulers, loss scalers and weight averagers.

Like `golden`, this runs in the tested project's interpreter. Only `catalogue` and `suites` are also read
by the engine, and nothing imports torch before a target is looked at.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Callable

__all__ = ["checks_for"]


def checks_for(*targets: Any, **settings: Any) -> Callable[..., None]:
    """A test with an item for each check, as in `test_adamw = checks_for(AdamW)`.

    It takes a suite's settings, with objects in place of names. Paths start at the caller's folder.
    """
    from .items import as_test
    from .plan import plan
    from .suites import read_suite

    fields = {name.replace("_", "-"): value for name, value in settings.items()}
    caller = Path(sys._getframe(1).f_globals.get("__file__", "tests.py")).absolute()
    suite = read_suite(caller.stem, {"target": list(targets), **fields})
    return as_test(plan(suite, caller.parent))

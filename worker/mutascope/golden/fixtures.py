"""The fixtures `golden` and `parity`, each a plugin of its own, so that it can yield to another's."""

from __future__ import annotations

import math
import re
from typing import Any, Callable

import pytest

from .items import LEDGER, skip_without_gpus
from .outcome import Outcome
from .parity import check_parity
from .recording import Golden, mode_of
from .results import Ledger

#: A test's `golden`, which stores its values once all of the test has passed.
CHECKER = pytest.StashKey[Golden]()


def split_id(node_id: str) -> tuple[str, str]:
    """File and test, without the group that xdist may have added."""
    file, _, test = node_id.partition("::")
    return file, re.sub(r"@[^\[\]]*$", "", test)


def ledger_of(item: Any) -> Ledger:
    file, test = split_id(item.nodeid)
    ledger: Ledger = item.stash.setdefault(LEDGER, Ledger(file, test, "cpu", f"{file}::{test}"))
    return ledger


class GoldenFixture:
    def __init__(self, may_write: bool) -> None:
        self._may_write = may_write

    @pytest.fixture
    def golden(self, request: Any) -> Golden:
        """`golden(value)` checks any nested value against the one recorded for this test."""
        config, item = request.config, request.node
        mode = mode_of(config, self._may_write)
        checker = Golden(config.rootpath, item.path, split_id(item.nodeid)[1], mode, ledger_of(item))
        item.stash[CHECKER] = checker
        return checker


class ParityFixture:
    @pytest.fixture
    def parity(self, request: Any) -> Callable[..., Outcome]:
        """`parity(reference, variant, inputs)` checks that both give the same outputs and gradients."""
        ledger = ledger_of(request.node)

        def check(*arguments: Any, **options: Any) -> Outcome:
            __tracebackhide__ = True
            device = str(options.get("device", "cpu")).partition(":")[0]
            ledger.blank["device"] = ledger.blank["device"] if ledger.entries else device
            skip_without_gpus(device, options.get("ranks") or math.prod(options.get("mesh") or ()))
            outcome = check_parity(*arguments, **options)
            ledger.add(
                ledger.blank["case"] + f"::{len(ledger.entries) + 1}" * bool(ledger.entries), device, outcome
            )
            if not outcome:
                raise AssertionError(outcome.message)
            return outcome

        return check

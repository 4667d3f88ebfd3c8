"""The `golden` fixture: where a test's values are kept, and what becomes of each check."""

from __future__ import annotations

import copy
import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..errors import BadInput
from . import storing
from .comparison import Comparer
from .outcome import FAILED, WARNED, Difference, Outcome
from .results import Ledger
from .tolerances import for_case, read_rules
from .values import Node, freeze

FOLDER = "__goldens__"
#: What happens to a golden that is missing, and to one that differs.
RECORD, UPDATE, FROZEN = "record", "update", "frozen"
_LONGEST = 80
_ADVICE = "If the new value is right, run pytest --golden-update, or mutascope golden --update."


def mode_of(config: Any, may_write: bool) -> str:
    if may_write and config.getoption("golden_update", False):
        return UPDATE
    return RECORD if may_write and os.environ.get("CI", "").lower() in ("", "0", "false") else FROZEN


def folder_of(test_file: Path) -> Path:
    return test_file.parent / FOLDER / test_file.stem


def _safe(text: str) -> str:
    """Also where file names ignore case."""
    plain = re.sub(r"[^a-z0-9_.+=-]+", "_", text.lower())[:_LONGEST].rstrip(".")
    return (
        plain if plain == text else f"{plain}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
    )


def stem_of(test: str) -> str:
    """For the part of a node id after its file, such as `TestAdam::test_step[cpu]`."""
    name, _, parameters = test.partition("[")
    function = re.sub(r"[^\w.]", "_", name.replace("::", "."))
    return (function if len(function) <= _LONGEST else _safe(function)) + f"-{_safe(parameters[:-1])}" * bool(
        parameters
    )


class Golden:
    """Call it with a value. For several in one test, give each a name."""

    def __init__(self, root: Path, test_file: Path, test: str, mode: str, ledger: Ledger) -> None:
        self._folder, self._mode, self._ledger = folder_of(test_file), mode, ledger
        self._root, self._test = root, test
        self._used: set[Path] = set()
        self._pending: dict[Path, tuple[Node, dict[str, Any]]] = {}

    def __call__(
        self,
        value: Any,
        name: object = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        tolerances: Iterable[Mapping[str, Any]] = (),
    ) -> Outcome:
        __tracebackhide__ = True
        name = "" if name is None else str(name)
        path = self._folder / f"{stem_of(self._test)}{f'@{_safe(name)}' if name else ''}.json"
        if path in self._used:
            raise ValueError(
                f"This test has checked {name or 'a value without a name'} already. Give each its own name."
            )
        self._used.add(path)
        case, device, actual = self._test + f"::{name}" * bool(name), device_of(value), freeze(value)
        comparer = Comparer(for_case(read_rules(rtol, atol, tolerances), case, device), strict=True)
        outcome, change = self._compare(path, actual, comparer)
        entry = self._ledger.add(case, device, outcome, file=os.path.relpath(path, self._root))
        if change:
            # A copy, since the test may go on to change its tensors in place.
            self._pending[path] = copy.deepcopy(actual), entry
            entry |= {"status": WARNED, "change": change}
        elif not outcome:
            raise AssertionError(f"{outcome.message}\n{_ADVICE}")
        return Outcome() if change else outcome

    check = __call__

    def _compare(self, path: Path, actual: Node, comparer: Comparer) -> tuple[Outcome, str]:
        if not path.exists():
            missing = Outcome(
                [Difference("", FAILED, f"there is no golden {os.path.relpath(path, self._root)}.")]
            )
            return (missing, "") if self._mode == FROZEN else (Outcome(), "recorded")
        try:
            outcome = Outcome(list(comparer.walk(storing.load(path), actual)))
        except BadInput as error:
            outcome = Outcome([Difference("", FAILED, str(error))])
        return outcome, "updated" * (self._mode == UPDATE and not outcome)

    def close(self, has_passed: bool) -> None:
        """What a failing test has made is not to be trusted."""
        for path, (value, entry) in self._pending.items():
            if has_passed:
                storing.save(path, value)
            else:
                entry |= {"status": FAILED, "change": "", "message": "Not stored, since the test failed."}


def device_of(value: Any) -> str:
    if isinstance(value, Mapping):
        value = list(value.values())
    elif hasattr(value, "__dataclass_fields__"):
        value = [getattr(value, name, None) for name in value.__dataclass_fields__]
    if isinstance(value, (list, tuple)):
        return next((found for item in value[:1000] if (found := device_of(item)) != "cpu"), "cpu")
    return str(getattr(getattr(value, "device", None), "type", "cpu"))

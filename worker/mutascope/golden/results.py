"""The entries that a test adds to a report's `golden`."""

from __future__ import annotations

from typing import Any

from .outcome import FAILED, SKIPPED, Outcome

Entry = dict[str, Any]
#: The attribute of pytest's reports that carries them, also from the workers of xdist.
ATTRIBUTE = "mutascope_golden"
_MAX_MESSAGE = 4000


class CaseResults:
    def __init__(self, suite: str, case: str, device: str, test: str, **fields: Any) -> None:
        """`case` and `device` stand for the test if it ends before any check."""
        self.entries: list[Entry] = []
        self.blank: Entry = {"suite": suite, "case": case, "device": device, "test": test, **fields}

    def add(self, case: str, device: str, outcome: Outcome, **fields: Any) -> Entry:
        self.entries.append(
            entry := self.blank | {"case": case, "device": device} | outcome.as_json() | fields
        )
        return entry

    def note_ending(self, is_skip: bool, message: str) -> None:
        """For a failure or a skip that no check accounts for."""
        failures = [entry for entry in self.entries if entry["status"] == FAILED]
        if is_skip and failures:  # it is expected to fail
            failures[-1]["status"] = SKIPPED
        elif not failures and not (is_skip and self.entries):
            own = next((entry for entry in self.entries if entry["case"] == self.blank["case"]), None)
            if own is None:
                self.entries.append(own := dict(self.blank))
            own.update(status=SKIPPED if is_skip else FAILED, message=message[:_MAX_MESSAGE])

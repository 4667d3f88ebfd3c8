"""The entries that a test adds to the `golden` list of the report."""

from __future__ import annotations

from .outcome import FAILED, SKIPPED, Outcome, OutcomeEntry

#: The attribute of pytest's test report that carries the entries. xdist sends it along with the report.
ATTRIBUTE = "mutascope_golden"
_MAX_MESSAGE = 4000


class CaseEntry(OutcomeEntry, total=False):
    suite: str
    case: str
    device: str
    test: str
    #: Only the `golden` fixture sets these: its file, and "recorded" or "updated" if it writes that file.
    file: str
    change: str


class CaseResults:
    def __init__(self, suite: str, case: str, device: str, test: str) -> None:
        """`case` and `device` are used for the entry of a test that ends before its first check."""
        self.entries: list[CaseEntry] = []
        self.blank: CaseEntry = {"suite": suite, "case": case, "device": device, "test": test}

    def add(self, case: str, device: str, outcome: Outcome) -> CaseEntry:
        self.entries.append({**self.blank, "case": case, "device": device, **outcome.as_json()})
        return self.entries[-1]

    def note_ending(self, is_skip: bool, message: str) -> None:
        """Record a failure or a skip of the test that did not come from one of its checks."""
        failures = [entry for entry in self.entries if entry["status"] == FAILED]
        if is_skip and failures:  # the test is marked xfail
            failures[-1]["status"] = SKIPPED
        elif not failures and not (is_skip and self.entries):
            own = next((entry for entry in self.entries if entry["case"] == self.blank["case"]), None)
            if own is None:
                own = self.blank.copy()
                self.entries.append(own)
            own |= {"status": SKIPPED if is_skip else FAILED, "message": message[:_MAX_MESSAGE]}

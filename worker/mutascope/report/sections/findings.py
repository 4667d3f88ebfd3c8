"""Findings on tests, their rules and their severities."""

from collections.abc import Mapping

from mutascope.report.accelerators import says_accelerator_is_needed
from mutascope.report.sections.records import JsonRecord, as_flag, as_list, as_positive, as_text, field

ERROR, WARNING, NOTE = SEVERITIES = ("error", "warning", "note")
#: The scope of a report that holds only the findings of `mutascope lint`, and so is never a project's score.
LINT_SCOPE = {"only": "lint"}

#: Findings of one severity are shown in this order.
RULES = {
    "red": "The test fails without a mutant",
    "flaky": "The test fails only sometimes",
    "order-dependent": "The test's result depends on the tests before it",
    "cannot-fail": "A check passes whatever the code does",
    "discarded-check": "A comparison's result is never asserted",
    "no-assertion": "The test checks nothing",
    "loose-tolerance": "A tolerance is wide enough to hide a bug",
    "degenerate-input": "The test's inputs are too simple to tell right code from wrong",
    "duplicate-test": "The test repeats another, or is hidden by one of the same name",
    "always-skipped": "The test never runs",
}
_USUAL_SEVERITIES = {
    **dict.fromkeys(("red", "flaky", "cannot-fail", "discarded-check"), ERROR),
    "always-skipped": NOTE,
}


def usual_severity(rule: str) -> str:
    return _USUAL_SEVERITIES.get(rule, WARNING)


class Finding(JsonRecord):
    #: One of RULES, unless another program wrote it.
    rule: str = field(as_text)
    #: Older reports and other programs may state none, so read `severity`.
    stated_severity: str = field(as_text, key="severity")
    test: str = field(as_text)
    message: str = field(as_text)
    path: str = field(as_text)
    line: int | None = field(as_positive)
    code: str = field(as_text)
    next_step: str = field(as_text)
    tolerance: str = field(as_text)
    #: The ids of the survivors that led to this finding.
    mutants: list[str] = field(as_list, kind=str)
    #: A tighter tolerance, and the ids of the survivors that it kills.
    proposal: str = field(as_text)
    kills: list[str] = field(as_list, kind=str)
    set_aside: bool = field(as_flag)

    @property
    def is_set_aside(self) -> bool:
        """True if the test's failures do not count as kills, for example because it is flaky."""
        return self.rule in ("red", "flaky") or self.set_aside

    @property
    def severity(self) -> str:
        if self.stated_severity in SEVERITIES:
            return self.stated_severity
        # Such a test is sound. Its finding only records that it was set aside on this machine.
        if self.rule == "red" and says_accelerator_is_needed(self.message):
            return NOTE
        return usual_severity(self.rule)

    def with_severity(self) -> "Finding":
        """Returns a copy that states its severity, for programs that read the JSON."""
        return Finding.of(self, stated_severity=self.severity)

    def identity(self, renamed: Mapping[str, str] | None = None) -> tuple[str, ...]:
        """Returns a key that matches the finding across runs, in which its line and message may differ."""
        renamed = renamed or {}
        file, colons, name = self.test.partition("::")
        test = renamed.get(file, file) + colons + name
        if self.is_set_aside:  # a flaky test's rule differs between runs
            return ("set aside", test)
        code = "".join(self.code.split())
        # Which test a finding on mutants names depends on the mutants that ran, so its file stands in.
        owner = renamed.get(self.path, self.path) if self.mutants and code else test
        return self.rule, owner, code, self.tolerance

"""A flaw is what a rule finds at one line. It becomes a finding once it is attributed to a test."""

from dataclasses import dataclass

from mutascope.report.sections.findings import Finding, usual_severity
from mutascope.syntax.scopes import FileLines

#: The names of the rules that need only the tests' source, and no run.
RULES = (
    "cannot-fail",
    "discarded-check",
    "no-assertion",
    "loose-tolerance",
    "degenerate-input",
    "duplicate-test",
    "always-skipped",
)
_MAX_CODE = 200


@dataclass(frozen=True)
class Flaw:
    rule: str
    file: FileLines
    line: int
    message: str
    next_step: str
    #: Empty for the usual severity of the rule.
    severity: str = ""

    def finding(self, test: str) -> Finding:
        return Finding(
            rule=self.rule,
            stated_severity=self.severity or usual_severity(self.rule),
            test=test,
            message=self.message,
            path=self.file.path,
            line=self.line,
            code=self.file.line(self.line).strip()[:_MAX_CODE],
            next_step=self.next_step,
        )

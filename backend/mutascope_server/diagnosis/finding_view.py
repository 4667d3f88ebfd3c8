"""The order in which pages show findings."""

from collections import Counter
from collections.abc import Iterable

from mutascope.report.sections.findings import Finding, rule_rank


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (rule_rank(finding.rule), finding.rule))


def by_rule(findings: Iterable[Finding]) -> dict[str, int]:
    return dict(Counter(finding.rule for finding in in_order(findings)))

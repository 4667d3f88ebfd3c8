"""Orders, groups and counts findings, so that the terminal, the pages, reviews and exports agree."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Protocol, TypeVar

from mutascope.report.sections.findings import RULES, SEVERITIES, Finding
from mutascope.text import plural

_RULE_RANKS = {rule: rank for rank, rule in enumerate(RULES)}


class AnyFinding(Protocol):
    """A finding of a report or of a review."""

    @property
    def severity(self) -> str: ...
    @property
    def rule(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def next_step(self) -> str: ...
    @property
    def test(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def line(self) -> int | None: ...
    @property
    def is_set_aside(self) -> bool: ...


F = TypeVar("F", bound=AnyFinding)
K = TypeVar("K", bound=Hashable)


def in_order(findings: Iterable[F]) -> list[F]:
    """Sorts by severity and then by rule, with unknown rules last."""

    def rank(finding: F) -> tuple[int, int, str]:
        return SEVERITIES.index(finding.severity), _RULE_RANKS.get(finding.rule, len(RULES)), finding.rule

    return sorted(findings, key=rank)


def by_severity_and_rule(findings: Iterable[F]) -> dict[tuple[str, str], list[F]]:
    return _grouped(in_order(findings), lambda each: (each.severity, each.rule))


def repeats(findings: Iterable[F]) -> list[list[F]]:
    """Groups the findings that say the same. Within a severity and a rule, the largest group is first."""
    groups: list[list[F]] = []
    for own in by_severity_and_rule(findings).values():
        alike = _grouped(own, lambda each: (each.message, each.next_step))
        groups += sorted(alike.values(), key=len, reverse=True)
    return groups


def by_line(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Joins the findings of tests that share a line, such as a helper's assertion or a class's skip mark."""

    def place(finding: Finding) -> Hashable:
        where = (finding.path, finding.line) if finding.path and finding.line else finding.test
        return finding.severity, finding.rule, finding.message, where

    return list(_grouped(findings, place).values())


def count_by_severity(findings: Iterable[AnyFinding]) -> dict[str, int]:
    counts = Counter(finding.severity for finding in findings)
    return {severity: counts[severity] for severity in SEVERITIES if counts[severity]}


def severities_text(findings: Iterable[AnyFinding]) -> str:
    """Returns a text such as "2 errors, 1 note"."""
    return ", ".join(plural(count, severity) for severity, count in count_by_severity(findings).items())


def _grouped(findings: Iterable[F], key: Callable[[F], K]) -> dict[K, list[F]]:
    groups: dict[K, list[F]] = {}
    for finding in findings:
        groups.setdefault(key(finding), []).append(finding)
    return groups

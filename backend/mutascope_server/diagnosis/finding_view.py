"""A finding as pages show it. Beyond its rule, test and message it may hold any JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from mutascope.report.sections.findings import RULES, Finding, is_set_aside
from mutascope_server.web.free_form import listed

_MOST_MUTANTS = 20_000
_RANKS = {rule: rank for rank, rule in enumerate(RULES)}


class FindingView(NamedTuple):
    #: Its place in the run's list.
    number: int
    rule: str
    test: str
    message: str
    path: str
    line: int | None
    code: str
    next_step: str
    mutants: list[str]
    is_set_aside: bool

    @classmethod
    def of(cls, number: int, finding: Finding) -> Self:
        line = finding.get("line")
        return cls(
            number=number,
            rule=finding["rule"],
            test=finding["test"],
            message=_text(finding.get("message")),
            path=_text(finding.get("path")),
            line=line if type(line) is int and line > 0 else None,
            code=_text(finding.get("code")),
            next_step=_text(finding.get("nextStep")),
            mutants=listed(finding.get("mutants"), str, _MOST_MUTANTS),
            is_set_aside=is_set_aside(finding),
        )


def in_order(findings: Iterable[Finding]) -> list[tuple[int, Finding]]:
    """By rule, each after its place in the run's list."""
    return sorted(enumerate(findings), key=lambda pair: _rank(pair[1]["rule"]))


def _rank(rule: str) -> tuple[int, str]:
    return _RANKS.get(rule, len(_RANKS)), rule


def by_rule(findings: Iterable[Finding]) -> dict[str, int]:
    counts = Counter(finding["rule"] for finding in findings)
    return {rule: counts[rule] for rule in sorted(counts, key=_rank)}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""

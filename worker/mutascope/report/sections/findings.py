"""Findings on tests, and their rules."""

from mutascope.report.sections.records import JsonRecord, as_flag, as_list, as_positive, as_text, field

#: Findings are shown in this order.
RULES = {
    "red": "It fails without a mutant",
    "flaky": "It fails only sometimes",
    "order-dependent": "Its result depends on the tests before it",
    "cannot-fail": "A check passes whatever the code does",
    "discarded-check": "A comparison's result is dropped",
    "no-assertion": "It checks nothing",
    "loose-tolerance": "A tolerance is wide enough to hide a bug",
    "degenerate-input": "Its inputs cannot tell right code from wrong",
    "duplicate-test": "It repeats another test, or is hidden by one of the same name",
    "always-skipped": "It never runs",
}
_RANKS = {rule: rank for rank, rule in enumerate(RULES)}


class Finding(JsonRecord):
    #: One of RULES, unless another program wrote it.
    rule: str = field(as_text)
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


def rule_rank(rule: str) -> int:
    """Sorts by the order of RULES, with unknown rules last."""
    return _RANKS.get(rule, len(_RANKS))

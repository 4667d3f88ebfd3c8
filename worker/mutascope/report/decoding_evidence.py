"""A survivor's evidence, checked so that whatever shows it can rely on its shape."""

from typing import Any

from mutascope.report.fields import count, field, plain, typed

_FIGURES = ("moved", "error", "errorWithout", "used", "usedWithout")


def read_evidence(entry: Any) -> dict[str, Any]:
    """Raises ValueError with the field at fault. Unknown fields are kept."""
    evidence: dict[str, Any] = _without_nulls(plain(typed(entry, "evidence", dict)))
    field(evidence, "summary", str, "")
    count(evidence, "moreTests", 0)
    for test in field(evidence, "tests", list, []):
        field(test, "test", str)
        field(test, "reason", str, "")
    for weakness in field(evidence, "weakInputs", list, []):
        field(weakness, "kind", str)
        field(weakness, "message", str)
    if (assertion := field(evidence, "assertion", dict, None)) is not None:
        count(assertion, "line")
        for name in ("test", "path", "tolerance"):
            field(assertion, name, str)
        for name in ("api", "code", "note"):
            field(assertion, name, str, "")
        if field(assertion, "killedByProposal", bool, False) or "proposal" in assertion:
            field(assertion, "proposal", str)
        for name in _FIGURES:
            if type(assertion.get(name, 0)) not in (int, float) or not abs(assertion.get(name, 0)) < 1e308:
                raise ValueError(f"{name!r} should be a number")
    return evidence


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value

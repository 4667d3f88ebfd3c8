"""Findings on tests: their rules, and those that follow from survivors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mutascope.report.model import SURVIVORS, Mutant
from mutascope.text import plural

Finding = dict[str, Any]

#: In the order in which they are shown.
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


def is_set_aside(finding: Mapping[str, Any]) -> bool:
    """Whether the test was kept from killing mutants."""
    return finding["rule"] in ("red", "flaky") or finding.get("setAside") is True


def merge_findings(findings: Iterable[Finding], mutants: Iterable[Mutant]) -> list[Finding]:
    """Each finding once, in the order of the rules. Those that name `mutants` are made anew from these."""
    survivors = [mutant for mutant in mutants if mutant.evidence and mutant.status in SURVIVORS]
    loose = list(_loose_tolerances(survivors))
    told = set(map(_place, loose))  # what has run says more about a tolerance than its size does
    own = (finding for finding in findings if "mutants" not in finding and _place(finding) not in told)
    found: dict[tuple[str, ...], Finding] = {}
    for finding in (*own, *loose, *_degenerate_inputs(survivors)):
        found[_key(finding)] = finding
    return sorted(found.values(), key=lambda finding: _RANKS.get(finding["rule"], len(_RANKS)))


def _key(finding: Finding) -> tuple[str, ...]:
    if is_set_aside(finding):
        return finding["rule"], finding["test"]
    return finding["test"], str(finding.get("tolerance")), *_place(finding)


def _place(finding: Finding) -> tuple[str, ...]:
    return tuple(str(finding.get(name)) for name in ("rule", "path", "line"))


def _loose_tolerances(survivors: Sequence[Mutant]) -> Iterator[Finding]:
    hidden = defaultdict(list)
    for mutant in survivors:
        seen = (mutant.evidence or {}).get("assertion")
        if seen and not seen.get("isRounding") and not seen.get("isTight"):
            hidden[seen["path"], seen["line"], seen["tolerance"]].append((mutant.id, seen))
    for (path, line, tolerance), held in hidden.items():
        seen = held[0][1]
        killed = [id for id, each in held if each.get("killedByProposal")]
        finding = {
            "rule": "loose-tolerance",
            "test": min(each["test"] for _, each in held).partition("[")[0],
            "message": f"{tolerance or 'The tolerance'} hides {plural(len(held), 'mutant')}. ",
            "path": path,
            "line": line,
            "code": seen.get("code", ""),
            "tolerance": tolerance,
            "mutants": [id for id, _ in held],
        }
        if killed:
            seen = next(each for _, each in held if each.get("killedByProposal"))
            which = (
                "it"
                if len(held) == 1
                else "them all"
                if len(killed) == len(held)
                else f"{len(killed)} of them"
            )
            finding["message"] += f"{seen['proposal']} kills {which}. {seen.get('note', '')}".rstrip()
            finding |= {"proposal": seen["proposal"], "kills": killed, "nextStep": f"Use {seen['proposal']}."}
        else:
            finding["message"] += seen.get("note", "")
            finding["nextStep"] = "Compare with known values, where such a fault has a large effect."
        yield finding


def _degenerate_inputs(survivors: Sequence[Mutant]) -> Iterator[Finding]:
    """Only where one test function is all that reaches the code, so that the inputs are surely its own."""
    hidden = defaultdict(list)
    for mutant in survivors:
        evidence = mutant.evidence or {}
        tests = {each["test"].partition("[")[0] for each in evidence.get("tests", ())}
        # Many a function takes only matrices, so that is no fault of a test.
        weak = [each for each in evidence.get("weakInputs", ()) if each["kind"] != "few-dimensions"]
        if weak and len(tests) == 1 and not evidence.get("moreTests"):
            hidden[tests.pop()].append((mutant.id, weak[0]["message"], mutant.next_step))
    for test, held in hidden.items():
        reasons = " ".join(list(dict.fromkeys(message for _, message, _ in held))[:3])
        yield {
            "rule": "degenerate-input",
            "test": test,
            "message": f"Its inputs are the likely reason for {plural(len(held), 'survivor')}. {reasons}",
            "nextStep": held[0][2],
            "mutants": [id for id, _, _ in held],
        }

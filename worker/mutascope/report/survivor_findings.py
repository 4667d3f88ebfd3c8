"""The findings on tests that follow from the evidence of survivors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mutascope.report.finding_groups import in_order
from mutascope.report.model import SURVIVORS, Mutant
from mutascope.report.sections.evidence import PassedAssertion
from mutascope.report.sections.findings import Finding
from mutascope.text import plural


def merge_findings(findings: Iterable[Finding], mutants: Iterable[Mutant]) -> list[Finding]:
    """Removes repeated findings, states the severity of each, and puts the most severe first.

    Findings that name mutants are dropped, and derived again from `mutants`.
    """
    survivors = [mutant for mutant in mutants if mutant.evidence and mutant.status in SURVIVORS]
    loose = list(_loose_tolerances(survivors))
    # A finding from survivors replaces the linter's finding on the same tolerance.
    covered = set(map(_place, loose))
    own = (finding for finding in findings if "mutants" not in finding and _place(finding) not in covered)
    found: dict[tuple[object, ...], Finding] = {}
    for finding in (*own, *loose, *_degenerate_inputs(survivors)):
        found[_key(finding)] = finding
    return in_order(finding.with_severity() for finding in found.values())


def _key(finding: Finding) -> tuple[object, ...]:
    if finding.is_set_aside:
        return finding.rule, finding.test
    return finding.test, finding.tolerance, *_place(finding)


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.path, finding.line


def _loose_tolerances(survivors: Sequence[Mutant]) -> Iterator[Finding]:
    hidden = defaultdict(list)
    for mutant in survivors:
        seen = (mutant.evidence or {}).get("assertion")
        if seen and not seen.get("isRounding") and not seen.get("isTight"):
            hidden[seen["path"], seen["line"], seen["tolerance"]].append((mutant.id, seen))
    return map(_loose_tolerance, hidden.values())


def _loose_tolerance(hidden: Sequence[tuple[str, PassedAssertion]]) -> Finding:
    """Builds the finding for one loose assertion, from (id, evidence) of each survivor that it let pass."""
    first = hidden[0][1]
    message = f"{first['tolerance'] or 'The tolerance'} lets {plural(len(hidden), 'mutant')} survive. "
    finding = Finding(
        rule="loose-tolerance",
        test=min(seen["test"] for _, seen in hidden).partition("[")[0],
        message=message + first.get("note", ""),
        path=first["path"],
        line=first["line"],
        code=first.get("code", ""),
        tolerance=first["tolerance"],
        mutants=[id for id, _ in hidden],
    )
    killed = [(id, seen) for id, seen in hidden if seen.get("killedByProposal")]
    if not killed:
        step = "Compare with known values, on inputs where such a bug has a large effect."
        return Finding.of(finding, next_step=step)
    proposal, note = killed[0][1]["proposal"], killed[0][1].get("note", "")
    which = "them all" if len(killed) == len(hidden) else f"{len(killed)} of them"
    message += f"{proposal} kills {'it' if len(hidden) == 1 else which}. {note}".rstrip()
    kills = [id for id, _ in killed]
    return Finding.of(finding, message=message, proposal=proposal, kills=kills, next_step=f"Use {proposal}.")


def _degenerate_inputs(survivors: Sequence[Mutant]) -> Iterator[Finding]:
    """Yields a finding for each test that has weak inputs and is the only one to reach a survivor."""
    hidden = defaultdict(list)
    for mutant in survivors:
        evidence = mutant.evidence or {}
        tests = {each["test"].partition("[")[0] for each in evidence.get("tests", ())}
        # Many functions accept only matrices, so few dimensions are not the test's fault.
        weak = [each for each in evidence.get("weakInputs", ()) if each["kind"] != "few-dimensions"]
        if weak and len(tests) == 1 and not evidence.get("moreTests"):
            hidden[tests.pop()].append((mutant.id, weak[0]["message"], mutant.next_step))
    for test, held in hidden.items():
        reasons = " ".join(list(dict.fromkeys(message for _, message, _ in held))[:3])
        yield Finding(
            rule="degenerate-input",
            test=test,
            message=f"The test's inputs are the likely reason for {plural(len(held), 'survivor')}. {reasons}",
            next_step=held[0][2],
            mutants=[id for id, _, _ in held],
        )

"""The part of a run's summary that says why mutants survive, and what to do first."""

from collections.abc import Iterator

from mutascope.report import causes, kills
from mutascope.report.finding_groups import by_severity_and_rule, repeats, severities_text
from mutascope.report.model import DETECTED, Report
from mutascope.report.sections import findings
from mutascope.text import headline, plural

_GROUPS, _PER_RULE, _LISTED = 5, 3, 10


def listing(title: str, items: list[str]) -> list[str]:
    more = [f"  and {len(items) - _LISTED:,} more, in the report"] if len(items) > _LISTED else []
    return [title, *(f"  {item}" for item in items[:_LISTED]), *more] if items else []


def sections(report: Report) -> Iterator[list[str]]:
    return filter(None, (*_causes(report), _findings(report), _kills(report)))


def _causes(report: Report) -> Iterator[list[str]]:
    if not (groups := causes.groups(each for each in report.mutants() if not each[1].is_dismissed)):
        return
    counts = causes.by_cause(groups)
    width = len(f"{max(counts.values()):,}")
    meanings = causes.CAUSES
    rows = [f"  {count:>{width},}  {cause:16}  {meanings.get(cause, '')}" for cause, count in counts.items()]
    yield ["Why they survive:", *rows]
    rest = groups[_GROUPS:]
    steps = [f"  {group['count']:>{width},}  {group['nextStep']}" for group in groups[:_GROUPS]]
    more = [f"  and {plural(len(rest), 'more step')}, in the report"] if rest else []
    yield ["What to do first, with the number of survivors that each step would kill:", *steps, *more]


def _findings(report: Report) -> list[str]:
    found = [each for each in report.findings if not each.is_set_aside]
    lines = [f"{plural(len(found), 'finding')} on tests ({severities_text(found)}):"] if found else []
    for (severity, rule), own in by_severity_and_rule(found).items():
        label = f"  {severity:7}  {rule}"
        groups = repeats(own)[: 1 if severity == findings.NOTE else _PER_RULE]
        for first, *others in groups:
            more = f" and {len(others):,} more" if others else ""
            lines += [f"{label}  {first.test}{more}", f"    {_place(first)}{headline(first.message, 300)}"]
        if rest := len(own) - sum(map(len, groups)):
            lines.append(f"{label}  and {rest:,} more, in the report")
    return lines


def _place(finding: findings.Finding) -> str:
    if not finding.line:
        return ""
    is_own = finding.test.partition("::")[0].endswith(finding.path)
    return f"line {finding.line}: " if is_own else f"{finding.path}:{finding.line}: "


def _kills(report: Report) -> list[str]:
    detected = [mutant for _, mutant in report.mutants() if mutant.status in DETECTED and mutant.killed_how]
    if not detected:
        return []
    checked = sum(mutant.killed_how == kills.ASSERTION for mutant in detected)
    lines = [f"Killed: {checked:,} by an assertion, {len(detected) - checked:,} by a crash or a timeout."]
    if report.engine.get(kills.MATRIX):
        rows = kills.per_test(mutant for _, mutant in report.mutants())
        table = ["{kills:5,}  {unique:6,}  {byAssertion:12,}  {test}".format_map(row) for row in rows]
        lines += listing("  Kills  Unique  By assertion  Test", table)
    return lines

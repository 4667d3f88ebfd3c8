"""The text that `mutascope lint` prints: findings by severity, with their repeats cut short."""

from collections.abc import Iterator
from pathlib import Path

from mutascope.report.finding_groups import by_line, by_severity_and_rule, count_by_severity, repeats
from mutascope.report.sections.findings import ERROR, NOTE, Finding
from mutascope.text import plural

_MOST_PLACES, _MOST_NOTES = 5, 3


def lines(findings: list[Finding], top: Path, shows_all: bool) -> Iterator[str]:
    for number, (severity, count) in enumerate(count_by_severity(findings).items()):
        if number:
            yield ""
        yield f"{plural(count, severity)}:"
        of_severity = (each for each in findings if each.severity == severity)
        for (_, rule), own in by_severity_and_rule(of_severity).items():
            if shows_all:
                for each in own:
                    yield from _in_full([each], top)
            else:
                yield from _of_rule(severity, rule, own, top)


def _of_rule(severity: str, rule: str, findings: list[Finding], top: Path) -> Iterator[str]:
    """List each place of an error, a few places of each warning, and only the most frequent notes."""
    groups = repeats(findings)[: _MOST_NOTES if severity == NOTE else None]
    most_places = {ERROR: None, NOTE: 1}.get(severity, _MOST_PLACES)
    for group in groups:
        places = by_line(group)[:most_places]
        yield from _in_full(places[0], top)
        yield from (f"{_heading(place, top)} The same." for place in places[1:])
        if rest := len(group) - sum(map(len, places)):
            yield f"    The same for {plural(rest, 'more finding')}, which --all lists."
    if rest := len(findings) - sum(map(len, groups)):
        yield f"And {plural(rest, f'more {rule} {severity}')}, which --all lists."


def _in_full(place: list[Finding], top: Path) -> Iterator[str]:
    yield f"{_heading(place, top)} {place[0].message} {place[0].next_step}"
    yield f"    {place[0].code}"


def _heading(place: list[Finding], top: Path) -> str:
    first, *others = place
    test = first.test.removeprefix(f"{first.path}::") + (f" and {len(others):,} more" if others else "")
    return f"{shown_path(top, first.path)}:{first.line}: {first.rule} {test}:"


def shown_path(top: Path, path: str) -> str:
    """Return the path relative to the working directory if possible, so that an editor can open it."""
    whole = top / path
    shown = whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole
    return str(shown).replace("\n", "\\n")

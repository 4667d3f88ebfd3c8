"""Mutants, golden cases and optimizer checks as JUnit XML. A survivor is a failed test."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mutascope.report.exports.caveats import caveats
from mutascope.report.exports.checks import Check, golden_checks, optimizer_checks
from mutascope.report.exports.entries import Entry, file_entries, one_line
from mutascope.report.model import DETECTED, SURVIVORS, Report, total
from mutascope.text import plural, printable


def render(report: Report) -> bytes:
    suites = [suite for suite in _suites(report) if len(suite)]
    root = Element("testsuites", name="Mutascope")
    for name in ("tests", "failures", "errors"):
        root.set(name, str(sum(int(suite.attrib[name]) for suite in suites)))
    if notes := caveats(report):
        suites = suites or [_suite("mutants", ())]
        SubElement(suites[0], "system-out").text = _text("\n".join(notes))
    root.extend(suites)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()


def _suites(report: Report) -> Iterator[Element]:
    for path in sorted(report.files):
        cases = (_mutant_case(entry, is_imported=bool(report.tool)) for entry in file_entries(report, path))
        yield _suite(path, [*cases, *_unlisted_cases(path, report.files[path].unlisted)])
    yield _suite("mutants", _unlisted_cases("mutants", report.unlisted))
    checks = (*golden_checks(report), *optimizer_checks(report))
    for group, members in itertools.groupby(checks, lambda check: check.group):
        yield _suite(group, map(_check_case, members))


def _suite(name: str, cases: Iterable[Element]) -> Element:
    suite = Element("testsuite", name=_text(name))
    suite.extend(list(cases))
    names: Counter[str] = Counter()
    for case in suite:  # GitLab drops all but the first of equal names
        names[given := case.attrib["name"]] += 1
        case.set("name", given if names[given] == 1 else f"{given} ({names[given]})")
    outcomes = Counter(child.tag for case in suite for child in case)
    counts = {
        "tests": len(suite),
        "failures": outcomes["failure"],
        "errors": 0,
        "skipped": outcomes["skipped"],
    }
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    return suite


def _mutant_case(entry: Entry, is_imported: bool) -> Element:
    mutant = entry.mutant
    # Without the line, since forges tell a new failure from an old one by its name.
    key = entry.fingerprint[:12] if is_imported else one_line(mutant.id, 100)
    title = ": ".join(filter(None, (entry.operator, entry.change))) or "mutant"
    case = _case(entry.path, f"{title} [{key}]", file=entry.path)
    if entry.line is not None:
        case.set("line", str(entry.line))
    if mutant.duration_ms is not None:
        case.set("time", f"{mutant.duration_ms / 1000:.3f}")
    if mutant.status in SURVIVORS:
        failure = SubElement(case, "failure", type=mutant.status.value, message=_text(entry.message))
        failure.text = _text("\n".join([entry.place, entry.message, *entry.diff]))
    elif mutant.status not in DETECTED:
        why = filter(None, (mutant.status.value, one_line(mutant.reason or mutant.ignored_by)))
        SubElement(case, "skipped", message=_text(": ".join(why)))
    return case


def _unlisted_cases(group: str, counts: Mapping[str, int]) -> Iterator[Element]:
    """Or a report that only counts its survivors would pass."""
    if count := total(counts, SURVIVORS):
        case = _case(group, "unlisted survivors")
        message = f"The import counts {plural(count, 'survivor')} that it does not list."
        SubElement(case, "failure", type="unlisted", message=message).text = message
        yield case


def _check_case(check: Check) -> Element:
    case = _case(check.group, check.name)
    message = _text(one_line(check.message or check.status))
    if check.status == "failed":
        SubElement(case, "failure", type="failed", message=message).text = _text(check.message)
    elif check.status == "warned":
        SubElement(case, "system-out").text = _text(
            f"Warning: {check.message}" if check.message else "Warning"
        )
    elif check.status != "passed":
        SubElement(case, "skipped", message=message)
    return case


def _case(group: str, name: str, **more: str) -> Element:
    return Element("testcase", {k: _text(v) for k, v in {"classname": group, "name": name, **more}.items()})


def _text(text: str) -> str:
    """XML has no way to write most control characters, surrogates, U+FFFE or U+FFFF."""
    return printable(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")

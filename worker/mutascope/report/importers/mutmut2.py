"""mutmut 2's `.mutmut-cache` and JUnit XML, and what its statuses mean."""

from collections import Counter
from xml.etree.ElementTree import Element

from mutascope.report.fields import count, field
from mutascope.report.importers.hunks import diff_in
from mutascope.report.importers.partial import PartialReport, Verdict, agree, verdict_of
from mutascope.report.importers.safe_sqlite import Database
from mutascope.report.importers.safe_xml import attribute, number, stated
from mutascope.report.model import Report, Status

TOOL = "mutmut 2"
TABLES = {"SourceFile", "Line", "Mutant"}
VERDICTS: dict[str, Verdict] = {
    "ok_killed": (Status.KILLED, ""),
    "ok_suspicious": (Status.KILLED, "suspicious: the tests failed, but took long"),
    "bad_timeout": (Status.TIMEOUT, ""),
    "bad_survived": (Status.SURVIVED, ""),
    "skipped": (Status.IGNORED, "skipped"),
    "untested": (Status.PENDING, ""),
}


def read_cache(database: Database) -> Report:
    found = PartialReport(TOOL)
    paths = {field(row, "id", int): field(row, "filename", str) for row in database.rows("SourceFile")}
    places = {}
    for row in database.rows("Line"):
        path, line = paths.get(field(row, "sourcefile", int)), count(row, "line_number") + 1
        if path is not None:
            places[field(row, "id", int)] = path, line
            found.known[path][line] = field(row, "line", str, "")
    for row in database.rows("Mutant"):
        key = str(field(row, "id", int))
        if field(row, "line", int) not in places:
            raise ValueError(f"mutant {key} is on a line that the cache does not have")
        path, line = places[row["line"]]
        mutant = found.add(path, key, verdict_of(field(row, "status", str), VERDICTS), line)
        mutant.description = _ordinal(count(row, "index"))
    found.report.other_files = sorted(set(paths.values()) - set(found.report.files))
    return found.finish()


def is_junit(root: Element) -> bool:
    return any(suite.get("name") == "mutmut" for suite in root.iter("testsuite")) and all(
        case.get("name", "").startswith("Mutant #") for case in root.iter("testcase")
    )


def read_junit(root: Element) -> Report:
    found = PartialReport(TOOL)
    cases = list(root.iter("testcase"))
    agree("mutants", stated(root, "tests"), len(cases))
    for tag in ("failure", "error"):
        agree(f"{tag}s", stated(root, f"{tag}s"), sum(case.find(tag) is not None for case in cases))
    seen: Counter[tuple[str, int]] = Counter()
    for case in cases:
        path, line = attribute(case, "file"), number(case, "line")
        mark = next((child for child in case if child.tag in ("failure", "error", "skipped")), None)
        verdict = verdict_of("ok_killed" if mark is None else attribute(mark, "message"), VERDICTS)
        mutant = found.add(path, attribute(case, "name").removeprefix("Mutant #"), verdict, line)
        mutant.description = _ordinal(seen[path, line])
        seen[path, line] += 1
        if code := case.findtext("system-out"):
            found.known[path].setdefault(line, code.partition("\n")[0])
        if mark is not None and (diff := diff_in(mark.text or "")):
            found.show(path, mutant, diff)
    found.report.notes.append(
        "mutmut's JUnit XML shows skipped mutants as killed, and untested ones too "
        "unless it was written with --untested-policy."
    )
    return found.finish()


def _ordinal(index: int) -> str:
    return f"mutant {index + 1} of its line"

"""What cosmic-ray's `cr-xml` and `cr-report` print."""

import re
from collections import Counter
from xml.etree.ElementTree import Element

from mutascope.report.importers.cosmic_ray import PENDING, TOOL, find_diff, verdict
from mutascope.report.importers.partial import PartialReport, agree, name_operator
from mutascope.report.importers.safe_xml import attribute, number
from mutascope.report.model import Report, Status

TEXT_MARK = r"\[job-id\] |total jobs: \d"

_JOB = re.compile(r"^\[job-id\] (\S+)[ \t]*\n+([^\n]*)", re.MULTILINE)
_OUTCOMES = re.compile(r"^worker outcome: ([\w.-]+), test outcome: ([\w.]+)", re.MULTILINE)
_TOTALS = re.compile(
    r"^total jobs: (\d{1,9})\s+(?:no jobs completed|complete: (\d{1,9}) \S+\s+surviving mutants: (\d{1,9}) )",
    re.MULTILINE,
)


def is_xml(root: Element) -> bool:
    return root.tag == "testsuite" and "name" not in root.attrib and "skips" in root.attrib


def read_xml(root: Element) -> Report:
    """`failures` counts all that finished and did not survive, while <failure> marks a survivor."""
    found, cases = PartialReport(TOOL), root.findall("testcase")
    agree("mutants", number(root, "tests"), len(cases))
    words = list(map(_mark, cases))
    marked = Counter(words)
    finished = number(root, "failures") + marked["survived"]
    hidden = Counter(Ignored=number(root, "skips"), RuntimeError=number(root, "errors") - marked["exception"])
    # Pending mutants come last. They, skipped and killed ones all have no mark.
    killed = words[:finished].count("killed") - hidden.total()
    if finished > len(cases) or set(words[finished:]) - {"killed"} or min(killed, *hidden.values()) < 0:
        raise ValueError("its totals do not fit its test cases, so it was edited")
    for index, (case, word) in enumerate(zip(cases, words, strict=True)):
        place = next(case.iter("mutation"), case)
        path = attribute(place, "file")
        if index < finished and word == "killed" and hidden.total():
            found.file(path)
            continue
        outcome = verdict("normal", word) if index < finished else PENDING
        mutant = found.add(path, attribute(place, "classname"), outcome, number(place, "line"))
        if diff := find_diff(case.findtext("failure", "")):
            found.show(path, mutant, diff)
    if hidden.total():
        found.report.unlisted = dict(hidden + Counter(Killed=killed))
        found.report.notes.append(
            "cosmic-ray's XML does not tell skipped mutants from killed ones, so it only counts both."
        )
    return found.finish()


def _mark(case: Element) -> str:
    failure = case.findtext("failure")
    if failure is None:
        return "killed" if case.find("error") is None else "exception"
    # A test command that could not even start is also written as a survivor.
    is_incompetent = failure.startswith("Traceback") and "in run_tests" in failure
    return "incompetent" if is_incompetent else "survived"


def read_text(text: str) -> Report:
    found, jobs = PartialReport(TOOL), list(_JOB.finditer(text))
    totals = _TOTALS.search(text, jobs[-1].end() if jobs else 0)
    if not totals:
        raise ValueError("it is cut short before its totals")
    for job, end in zip(jobs, [*(job.start() for job in jobs[1:]), totals.start()], strict=False):
        path, operator, _ = ["", "", *job[2].strip().rsplit(" ", 2)][-3:]
        body = text[job.end() : end]
        outcomes = _OUTCOMES.search(body)
        output = body.partition("=== OUTPUT ===")[2].partition("\n==============")[0]
        mutant = found.add(path, job[1], verdict(outcomes[1], outcomes[2], output) if outcomes else PENDING)
        name_operator(mutant, operator)
        if diff := find_diff(body):
            found.show(path, mutant, diff)
    report = found.finish()
    total, finished, survived = (int(group or 0) for group in totals.groups())
    counts = report.counts
    agree("survivors", survived, counts[Status.SURVIVED])
    if counts.total() - counts[Status.PENDING] == survived < finished:
        report.unlisted[Status.KILLED.value] = finished - survived
        report.notes.append(
            "With --surviving-only, cosmic-ray counts skipped and incompetent mutants as killed."
        )
    agree("finished mutants", finished, report.counts.total() - counts[Status.PENDING])
    if total > finished and not counts[Status.PENDING]:
        report.unlisted[Status.PENDING.value] = total - finished
    agree("mutants", total, report.counts.total())
    return report

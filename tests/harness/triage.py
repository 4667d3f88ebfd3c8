"""Reports in which every mutant survives, and marks on them."""

from mutascope.mutate.generate import generate
from mutascope.report.model import FileReport, Report, Status
from mutascope.report.triage.marks import blank_marks
from mutascope.syntax.source import SourceFile


def surviving(source, path="a.py"):
    mutants = [each.mutant for each in generate(SourceFile(path, source)) if not each.mutant.ignored_by]
    for mutant in mutants:
        mutant.status = Status.SURVIVED
    return FileReport(source, mutants)


def report_of(sources, **fields):
    return Report({path: surviving(source, path) for path, source in sources.items()}, **fields)


def marks_on(report, state="equivalent", where=lambda mutant: True, **said):
    return [
        mark._replace(state=state, **said)
        for path, file in report.files.items()
        for mark in blank_marks(path, file, list(filter(where, file.mutants)), not report.tool)
    ]

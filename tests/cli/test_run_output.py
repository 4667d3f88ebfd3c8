"""Tests what `run` prints: survivors as they come, the progress line and the summary."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.projects import ADD
from harness.reports import make_report
from mutascope.cli.fail_under import shortfall
from mutascope.cli.output import display, summary
from mutascope.cli.output.mutant import print_mutant
from mutascope.cli.output.survivors import SurvivorPrinter
from mutascope.mutate.generate import generate
from mutascope.report.model import FileReport, Report, Status
from mutascope.report.sections.estimate import SAMPLE
from mutascope.review.build import review
from mutascope.review.gates import Gates
from mutascope.syntax.source import SourceFile


def functions(count):
    return "".join(f"def f{number}(a, b):\n    return a + b\n" for number in range(count))


def test_survivors_are_printed_once_as_they_come_unless_triage_dismisses_them(project):
    report = project.write(ADD).run()
    output, ids = project.output, [each.id for each in report.files["pkg/core.py"].survivors]
    assert (
        "  - return a - b\n  + return a + b\n  Cause: no-assertion." in output and "  Next step: " in output
    )
    assert output.index("Survived  pkg/core.py:6 in unchecked") < output.index("6/6 mutants")
    assert sorted(re.findall(r"pkg/core.py:\d+ in .* (\w{12})\n", output)) == sorted(ids)
    project.command("triage", ids[0], "--as=equivalent")
    project.run()
    assert ids[0] not in project.output and all(id in project.output for id in ids[1:])


def test_a_long_run_prints_one_survivor_of_each_function_and_no_uncovered_ones(tmp_path):
    found, printed = generate(SourceFile("a.py", functions(30))), []
    printer = SurvivorPrinter(printed.append, tmp_path, [])
    printer.planned(found)
    for number, each in enumerate(found):
        each.mutant.status = Status.NO_COVERAGE if number < 20 else Status.SURVIVED
        printer.settled(each.mutant)
    assert re.findall(r" in (f\d+)", "".join(printed)) == [f"f{number}" for number in range(10, 20)]
    printer.finish(Report({"a.py": FileReport(functions(30), [each.mutant for each in found])}))
    assert printed[10:] == ["Those are 10 of 60 survivors. The report has them all."]


def test_the_places_that_are_left_go_to_the_best_survivors_at_the_end(tmp_path):
    report, printed = make_report({"a.py": functions(12)}), []
    SurvivorPrinter(printed.append, tmp_path, []).finish(report)
    assert re.findall(r"(Survived.*?)  a.py", "".join(printed).replace("\x1b[1m", "")) == (
        ["Survived"] * 8 + ["Survived, not covered"] * 2
    )


def test_provisional_survivors_are_marked_counted_once_and_taken_back(tmp_path, capsys):
    one, other = found = generate(SourceFile("a.py", functions(1)))
    with display.progress() as progress:
        progress.listeners.append(SurvivorPrinter(progress.print_result, tmp_path, []))
        progress.planned(found)
        progress.forecast("2 mutants and 9 tests.")
        progress.expect(2)
        for each in found:
            progress.provisional(replace(each.mutant, status=Status.SURVIVED))
            progress.verdict(Status.SURVIVED)
        progress.expect(2)
        progress.settled(replace(one.mutant, status=Status.KILLED, killed_by=["t.py::test_late"]))
        assert progress.unconfirmed == {other.mutant.id}
        for _ in range(2):
            progress.settled(replace(other.mutant, status=Status.SURVIVED))
    out, err = capsys.readouterr()
    assert out.count("Survived (provisional)  a.py:2") == 2 and out.count(other.mutant.id) == 1
    assert f"after all: a.py:2  {one.mutant.id} was killed by t.py::test_late." in out
    assert err.splitlines() == [
        "2 mutants and 9 tests.",
        "0/2 mutants, 0 survivors",
        "0/2 mutants, 0 survivors, 2 provisional",
        "2/2 mutants, 1 survivor",
    ]


def summary_of(report, capsys, provisional=()):
    summary.print_run(report, Path(), False, provisional)
    return capsys.readouterr().out


def test_a_stopped_run_counts_its_provisional_survivors(capsys):
    report = make_report({"a.py": functions(2)}, [Status.PENDING], complete=False)
    output = summary_of(report, capsys, [each.id for _, each in report.mutants()][:3])
    assert "3 mutants passed their likeliest tests and are left without a verdict" in output
    assert "Out of time, with 4 mutants not tested yet. Run again to resume." in output


def test_a_sample_is_called_a_sample_unless_it_was_stopped(capsys):
    sources = {f"m{number}.py": functions(1) for number in range(5)}
    report = make_report(sources, [Status.PENDING], complete=False, engine={SAMPLE: 2})
    report.files["m1.py"].mutants[0].status = Status.KILLED
    assert "Out of time, with 1 verdict for a sample of 2." in summary_of(report, capsys)
    assert "stopped early" in shortfall(report, 90)
    report.files["m3.py"].mutants[0].status = Status.SURVIVED
    output = summary_of(report, capsys)
    assert "a random sample of 2 of 10 mutants" in output and "Out of time" not in output
    assert re.findall(r"^m\d.py", output, re.MULTILINE) == ["m3.py", "m1.py"]
    assert "and 3 files without a verdict" in output
    assert shortfall(report, 90).startswith("The run tested a sample")
    (gate,) = review(report, None, Gates(new_survivors=0)).gates
    assert not gate.holds and "only a sample" in gate.phrase


def test_the_table_of_a_large_run_has_the_worst_files(capsys):
    report = make_report({f"m{number:02}.py": functions(1 + number) for number in range(30)})
    output = summary_of(report, capsys)
    listed = re.findall(r"^m(\d+).py", output, re.MULTILINE)
    assert sorted(map(int, listed)) == list(range(5, 30)) and "and 5 more files" in output
    assert re.search(r"Total +620 +300 +310 ", output)


@pytest.mark.parametrize(
    ("source", "at_import"),
    [
        ("X = 1\n", True),
        ("class A:\n    x = 1\n", True),
        ("@cache\ndef f(é=1): pass\n", True),
        ("def f():\n    return 1\n", False),
        ("def f():\n    @cache\n    def g(a=1): pass\n", False),
        ("def f(éééééééééé): g(é)\n", False),
    ],
)
def test_only_code_outside_functions_is_said_to_run_at_import(source, at_import, capsys):
    report = make_report({"a.py": source})
    assert report.counts
    for file, mutant in report.mutants():
        print_mutant(report, file, replace(mutant, static=True))
        output = capsys.readouterr().out
        assert ("runs at import" in output, "may be called" in output) == (at_import, not at_import)

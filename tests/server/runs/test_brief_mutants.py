"""Stored runs are compared by a few columns of their mutants, with the result that whole reports give."""

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from benchmarks.support.large_project import History
from mutascope.report.comparison import compare
from mutascope.report.model import FileReport, Lack, Mutant, Position, Report, Status
from mutascope_server.db.database import among, writing
from mutascope_server.runs.schemas import MutantEntrySchema
from mutascope_server.runs.store.load import load_report
from mutascope_server.runs.store.save import save_run
from mutascope_server.runs.tables import MutantRow, Run


def imports():
    """Yields two reports whose mutants share one id, and are told apart only by their details."""
    for order in ("abc", "cdb"):
        files = {path: FileReport("", [], partial=True) for path in ("described.py", "hunks.py")}
        for line, name in enumerate(order, 1):
            place = "1", "op", Position(line, 1), Position(line, 1), "", Status.SURVIVED
            lacks = Lack.OPERATOR, Lack.REPLACEMENT
            files["described.py"].mutants.append(Mutant(*place, description=name, lacks=lacks))
            files["hunks.py"].mutants.append(Mutant(*place, reason=name, hunk=f"-{name} = 1\n+{name} = 2"))
        files["unnamed.py"] = FileReport("", [Mutant(*place, lacks=lacks)], partial=True)
        yield Report(files, tool="other")


def save(engine, reports):
    for number, report in enumerate(reports):
        with writing(engine) as session:
            save_run(session, "demo", report, str(number))


@pytest.mark.parametrize("reports", [lambda: History(200).reports(2), imports], ids=["own", "imported"])
def test_the_api_lists_whole_mutants_as_a_comparison_of_whole_reports_does(api, reports):
    save(api.engine, reports())
    with Session(api.engine) as session:
        whole = compare(*(load_report(session, session.get(Run, id)) for id in (1, 2)))

    def shown(path, mutant):
        return mutant and MutantEntrySchema.of(path, mutant).model_dump(mode="json")

    wanted = [
        {
            "change": change,
            "path": file.path,
            "base": shown(file.base_path, old),
            "head": shown(file.path, new),
        }
        for file in whole.files
        for change, old, new in file.entries
    ]
    assert whole.counts["unchanged"] and len(wanted) > 8
    assert api.get("/runs/2/compare/1/mutants", per_page=100)["items"] == wanted
    assert api.get("/runs/2/compare/1/mutants", per_page=4, page=2)["items"] == wanted[4:8]


@pytest.mark.parametrize("lines", [[2, 7], [2, 2**31], [-(2**40), 2]])
def test_a_column_is_searched_for_numbers_that_it_cannot_hold(engine, lines):
    save(engine, imports())
    with Session(engine) as session:
        query = select(MutantRow.start_line).where(among(session, MutantRow.start_line, lines))
        assert set(session.scalars(query)) == {2}

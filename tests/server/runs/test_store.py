from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace
from sqlalchemy import event, func, select
from sqlalchemy.orm import Session

from harness.reports import make_report, shard
from harness.server.processes import add_run
from mutascope.report.model import Status
from mutascope_server.db.database import writing
from mutascope_server.runs import choice, queries
from mutascope_server.runs.store.local_reports import LocalReports
from mutascope_server.runs.store.save import save_run
from mutascope_server.runs.tables import Run, SourceRow

SOURCES = {"a.py": "x = f(1, 2, 3)\n", "b.py": "y = f(1, 2, 3, 4, 5)\n"}


def count(engine, table):
    with Session(engine) as session:
        return session.scalar(select(func.count()).select_from(table))


def test_mutants_come_back_as_they_were_saved(engine):
    report = make_report(SOURCES)
    report.files["b.py"].mutants[0].by_seed = {"0": "Survived", "1": "Killed"}
    with writing(engine) as session:
        run = session.get(Run, save_run(session, "p", report, "digest"))
        files = queries.files(session, run)
        assert [file.path for file in files] == ["b.py", "a.py"]
        listed = queries.choose(session, files, tuple(Status)).read(session, run, 0, 99)
        assert listed[files[0]] == report.files["b.py"].mutants


def test_report_and_source_are_stored_once(engine, project):
    add_run(project, make_report(SOURCES))
    add_run(project, make_report(SOURCES, commit="other"))
    with ThreadPoolExecutor(3) as pool:
        assert list(
            pool.map(LocalReports.refresh, [LocalReports(engine, project.root) for _ in range(3)])
        ) == [
            [],
            [],
            [],
        ]
    assert (count(engine, Run), count(engine, SourceRow)) == (2, 2)


def test_unreadable_report_is_named_and_taken_once_mended(engine, project):
    path, local_reports = add_run(project, make_report(SOURCES)), LocalReports(engine, project.root)
    data = path.read_bytes()
    path.write_bytes(data[:50])
    assert path.name in local_reports.refresh()[0] and path.read_bytes() == data[:50]
    path.write_bytes(data)
    assert local_reports.refresh() == [] and count(engine, Run) == 1


def test_projects_score_is_that_of_its_newest_whole_run(engine):
    whole = make_report(SOURCES)
    later = replace(whole, started="2027-01-01T00:00:00+00:00")
    runs = [whole, replace(later, scope={"id": "a"}), replace(later, complete=False)]
    with writing(engine) as session:
        ids = [save_run(session, "p", report, str(number)) for number, report in enumerate(runs)]
        assert [run.id for run in choice.score_runs(session).values()] == [ids[0]]


def test_project_list_is_one_query(engine):
    with writing(engine) as session:
        for name in "abc":
            save_run(session, name, make_report(SOURCES), "digest")
    statements = []
    event.listen(engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    with Session(engine) as session:
        assert sorted(run.project.name for run in choice.score_runs(session).values()) == ["a", "b", "c"]
    assert sum(statement.startswith("SELECT") for statement in statements) == 1


def test_local_shards_merge_unless_their_code_differs(engine, project):
    for number, sources in (1, SOURCES), (2, SOURCES), (2, {"a.py": "x = 5\n"}):
        add_run(project, shard(make_report(sources, commit="c"), number, 2))
    assert LocalReports(engine, project.root).refresh() == []
    with Session(engine) as session:
        assert [run.scope for run in session.scalars(select(Run).order_by(Run.id))] == [{}, {"shard": "2/2"}]

"""A made-up project of any size, with a history, for the pages to show."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from mutascope.report.causes import CAUSES
from mutascope.report.model import SURVIVORS, FileReport, Mutant, Position, Report, Status, TestResult
from mutascope.report.sections.evidence import Evidence
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerCheck, OptimizerTarget
from mutascope.report.sections.tolerances import ToleranceEntry
from mutascope.report.triage.marks import blank_marks
from mutascope.text import digest_of
from mutascope_server.db.database import writing
from mutascope_server.projects import store as project_store
from mutascope_server.projects.tables import Project
from mutascope_server.runs.store.save import save_run
from mutascope_server.runs.tables import Run
from mutascope_server.triage import decisions

LARGE = "pkg/core/large.py"
_OPERATORS = "arithmetic", "comparison", "number", "change-axis", "drop-detach"
_STATUSES = [Status.KILLED] * 14 + [Status.SURVIVED] * 4 + [Status.NO_COVERAGE, Status.IGNORED]
_A_FUNCTION = 10


class History:
    """A generated project with one mutant per line. One file has 1/20 of them, and each other 1/200."""

    def __init__(self, mutants: int) -> None:
        self._chance, size = random.Random(0), max(mutants // 200, _A_FUNCTION)
        self._tests = [f"tests/test_m{n // 20}.py::test_behaviour_{n}" for n in range(max(mutants // 50, 5))]
        small = range((mutants - 10 * size) // size)
        sizes = {LARGE: 10 * size} | {f"pkg/part_{n % 12}/module_{n}.py": size for n in small}
        self._factors = {path: list(range(count)) for path, count in sizes.items()}
        self.report = Report({path: self._file(path) for path in sizes}, self._tests, branch="main")
        for path, mutant in self.report.mutants():
            self._judge(path, mutant)
        self._add_checks(max(mutants // 500, 2))

    def _file(self, path: str) -> FileReport:
        lines, mutants = [], []
        for number, factor in enumerate(self._factors[path]):
            function = f"step_{number // _A_FUNCTION}"
            if number % _A_FUNCTION:
                lines.append(f"    state = state + torch.clamp(grad * {factor}, min=0.5).sum(dim=-1)\n")
                low, high, new = 19, 20, "-"
            else:
                lines.append(f"def {function}(state, grad, eps={factor}):\n")
                low, high, new = len(lines[-1]) - 2 - len(str(factor)), len(lines[-1]) - 2, str(factor + 1)
            place = Position(number + 1, low), Position(number + 1, high)
            id, operator = digest_of(path, number, factor)[:12], _OPERATORS[number % len(_OPERATORS)]
            mutants.append(Mutant(id, operator, *place, new, function=function))
        return FileReport("".join(lines), mutants)

    def _judge(self, path: str, mutant: Mutant) -> None:
        mutant.status, tests = self._chance.choice(_STATUSES), self._chance.sample(self._tests, 5)
        survives = mutant.status in SURVIVORS
        mutant.covered_by = tests if mutant.status in (Status.KILLED, Status.SURVIVED) else []
        mutant.killed_by = tests[:1] if mutant.status is Status.KILLED else []
        mutant.ignored_by = "logging" if mutant.status is Status.IGNORED else ""
        cause = self._chance.choice(list(CAUSES))
        mutant.cause = cause if survives else ""
        mutant.next_step = f"Assert on what `{mutant.function}` in {path} returns." if survives else ""
        evidence: Evidence = {
            "summary": "5 tests run this code.",
            "tests": [{"test": test} for test in tests],
        }
        mutant.evidence = evidence if survives else None

    def _add_checks(self, count: int) -> None:
        report, tests = self.report, self._tests
        report.test_results = [TestResult(test, "passed", self._chance.random()) for test in tests]
        spots = [ToleranceEntry(test=test, path=test.partition("::")[0], line=3) for test in tests[:count]]
        code = "assert_close(found, wanted, atol=0.1)"
        report.findings = [
            Finding.of(spot, rule="cannot-fail", message="It holds.", code=code) for spot in spots
        ]
        report.tolerances = [spot | {"code": code, "tolerance": "atol=0.1", "used": 0.01} for spot in spots]
        report.golden = [GoldenCase(suite="s", case=f"c{n}", status="passed", used=0.1) for n in range(count)]
        checks = [OptimizerCheck(name=f"check-{n}", status="passed") for n in range(20)]
        report.optimizers = [OptimizerTarget(target=f"m:O{n}", checks=checks) for n in range(count // 5 + 1)]

    def reports(self, count: int) -> Iterator[Report]:
        """Yields one report, changed in place. Each commit edits three files and the verdicts of five."""
        report, paths = self.report, list(self.report.files)
        for number in range(count):
            touched = self._chance.sample(paths, min(5, len(paths)))
            for path in touched[:3]:
                factors, old = self._factors[path], {each.id: each for each in report.files[path].mutants}
                for place in self._chance.sample(range(len(factors)), 3):
                    factors[place] += 100_000
                file = report.files[path] = self._file(path)
                for mutant in (each for each in file.mutants if each.id not in old):
                    self._judge(path, mutant)
                file.mutants = [old.get(each.id, each) for each in file.mutants]
            for path in touched:
                for mutant in self._chance.sample(report.files[path].mutants, 8):
                    self._judge(path, mutant)
            report.commit = digest_of(number)[:40]
            report.started = (datetime(2026, 1, 1) + timedelta(hours=number)).isoformat()
            yield report


def fill(engine: Engine, name: str, mutants: int, runs: int) -> list[int]:
    """Creates the project if it is new, with some triage halfway through. Returns its runs' ids."""
    query = select(Run.id).join(Project).where(Project.name == name).order_by(Run.id)
    with Session(engine) as session:
        if found := list(session.scalars(query)):
            return found
    for number, report in enumerate(History(mutants).reports(runs)):
        with writing(engine) as session:
            found.append(save_run(session, name, report, str(number)))
        if number == runs // 2:
            _triage(engine, name, report)
    return found


def _triage(engine: Engine, name: str, report: Report) -> None:
    held = []
    for path, file in report.files.items():
        survivors = [each for each in file.mutants if each.status in SURVIVORS][::30]
        held += [each._replace(state="accepted") for each in blank_marks(path, file, survivors, True)]
    with Session(engine) as session:
        project = project_store.named(session, name)
    decisions.record(engine, project, "accepted", "the benchmark", held)

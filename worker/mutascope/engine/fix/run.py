"""A whole `fix`, from a run's survivors to a proven patch."""

import dataclasses
import glob
from time import monotonic

from mutascope.engine.assignment import Assignment
from mutascope.engine.baseline import baseline, import_check
from mutascope.engine.baseline.calibrate import calibrate
from mutascope.engine.execution.slot_pool import open_pool
from mutascope.engine.fix.fixer import Fixer
from mutascope.engine.halt import Halt, Halted
from mutascope.engine.model.suite import Suite
from mutascope.engine.progress import Progress
from mutascope.engine.project import catalogue
from mutascope.engine.project.interpreter import find_interpreter
from mutascope.engine.results.diagnosis import Sources
from mutascope.errors import CannotJudge
from mutascope.report.model import SURVIVORS, Report
from mutascope.report.sections.remedies import Fix
from mutascope.settings import Settings


def fix(
    settings: Settings,
    report: Report,
    progress: Progress | None = None,
    halt: Halt | None = None,
    assignment: Assignment | None = None,
) -> Fix:
    """Find and prove remedies for a report's survivors. Raises BadInput and CannotJudge."""
    began, found = monotonic(), Fix()
    survivors = [(path, mutant) for path, mutant in report.mutants() if mutant.status in SURVIVORS]
    wanted = {mutant.id: path for path, mutant in survivors if not mutant.is_dismissed}
    if not wanted:
        untriaged = " other than those marked as equivalent or accepted" if report.dismissed else ""
        return Fix(notes=[f"Nothing to fix: the run has no survivors{untriaged}."])
    progress, halt = progress or Progress(), halt or Halt(settings.max_time)
    try:
        _fix(found, wanted, settings, report, progress, halt, assignment)
    except Halted:
        found = Fix(left=dict.fromkeys(wanted, "Time ran out before this survivor was tried."))
        found.notes.append("The search was stopped before any new test was verified.")
    found.seconds = monotonic() - began
    return found


def _fix(
    found: Fix,
    wanted: dict[str, str],
    settings: Settings,
    report: Report,
    progress: Progress,
    halt: Halt,
    assignment: Assignment | None,
) -> None:
    began = monotonic()
    found.left = dict.fromkeys(wanted, "Its code has changed since the run.")
    paths = [path for path in dict.fromkeys(wanted.values()) if (settings.project / path).is_file()]
    if not paths:
        return
    interpreter = find_interpreter(settings.project, settings.python)
    progress.stage("Making mutants")
    everything = {"exclude": (), "operator": (), "skip_operator": (), "id": None}
    settings = dataclasses.replace(settings, mutate=tuple(map(glob.escape, paths)), **everything)  # type: ignore[arg-type]
    made = catalogue.find_mutants(settings, interpreter.syntax_error, halt)
    halt.check()
    if not (survivors := [each for each in made.candidates if each.mutant.id in wanted]):
        return
    reported = {mutant.id: mutant for _, mutant in report.mutants()}
    for mutant in (each.mutant for each in survivors):
        old = reported[mutant.id]
        mutant.cause, mutant.evidence, mutant.covered_by = old.cause, old.evidence, old.covered_by
    inventory = made.inventory(settings, assignment.twin if assignment else None)
    host_locks = assignment.host_locks if assignment else None
    with open_pool(settings, interpreter, inventory, list(made.sources), progress, halt, host_locks) as pool:
        progress.stage("Running the tests without mutants")
        suite = Suite(settings.seed)
        baseline.measure(pool, suite)
        import_check.check_imports(pool, suite)
        Sources(inventory, made.sources).learn(suite)
        suite.test_code = [path for path in suite.test_code if path not in made.sources]
        calibrate(pool, suite)
        if suite.plain_reason:
            raise CannotJudge(
                "`mutascope fix` has to record the calls that the tests make, and cannot here: "
                f"{suite.plain_reason}."
            )
        Fixer(found, pool, suite).run(survivors, report, began)

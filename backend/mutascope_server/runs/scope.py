"""What a run stands for: which code it tested, and how much of it.

Every page, badge and gate chooses its runs with these conditions, and describes them with `caveats`.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, case, cast

from mutascope.report.model import Report
from mutascope.report.working_tree import CHANGED_FILES
from mutascope.text import plural
from mutascope_server.projects.tables import Project
from mutascope_server.runs.tables import Run

Condition = ColumnElement[bool]

#: The run tested its commit as it is, and so may stand for that commit.
IS_COMMITTED = ~Run.uncommitted
#: The run tested a branch. A pull request's run never stands for the branch of the same name.
IS_OF_BRANCH = Run.pull_request.is_(None)
#: The run tested every mutant of the project.
IS_WHOLE = Run.complete & ~Run.narrowed
#: The run gives the project a score: it is whole, or has tested a random sample of the whole project.
HAS_PROJECT_SCORE = (Run.complete | Run.sample.is_not(None)) & ~Run.narrowed
#: The run has at least one mutant.
HAS_COUNTS = cast(Run.counts, Text) != "{}"
NEWEST_FIRST = Run.started.desc(), Run.id.desc()
#: The order in which runs stand for a branch or a commit.
BEST_FIRST = Run.narrowed, Run.pull_request.is_not(None), Run.uncommitted, Run.complete.desc(), *NEWEST_FIRST
#: The key in the scope of a placeholder run, whose test results or coverage arrived before its mutants.
AWAITED = "mutants"

USUAL_BRANCHES = ("main", "master")
_CHECKS = {"golden": "golden cases", "optim": "optimizer checks", "lint": "findings on tests"}


def usual_branches(project: Project) -> tuple[str, ...]:
    return (project.default_branch,) if project.default_branch else USUAL_BRANCHES


def is_before(run: Run) -> Condition:
    return (Run.started < run.started) | ((Run.started == run.started) & (Run.id < run.id))


def is_on_same_branch(run: Run) -> Condition:
    """The condition for runs of the same branch, except other pull requests with that branch name."""
    return (Run.branch == run.branch) & (IS_OF_BRANCH | (Run.pull_request == run.pull_request))


def matches_first(condition: Condition) -> ColumnElement[int]:
    """Sorts the matching rows first. A plain boolean would not do, as the databases sort NULL differently."""
    return case((condition, 0), else_=1)


def has_project_score(run: Run) -> bool:
    return bool(run.complete or run.sample) and not run.narrowed


def has_mutants(run: Run | Report) -> bool:
    """False for a run of checks alone, for the retest of one mutant, and for a placeholder."""
    return run.scope.keys().isdisjoint(("only", "id", AWAITED))


class Caveat(NamedTuple):
    """One way in which a run is less than a test of all mutants of its commit."""

    label: str
    meaning: str


def caveats(run: Run) -> list[Caveat]:
    found = [_scope_caveat(name, value) for name, value in run.scope.items()]
    if run.sample:
        size = plural(run.sample, "mutant")
        found.insert(0, Caveat(f"a sample of {size}", f"It tested only {size}, drawn at random."))
    elif not run.complete and AWAITED not in run.scope:
        found.insert(0, Caveat("unfinished", "It has not tested all of its mutants."))
    return found


def uncommitted_text(run: Run) -> str:
    """Says which files differed from the commit. An upload may hold anything in `engine`."""
    paths = run.engine.get(CHANGED_FILES)
    named = ", ".join(f"`{str(path)[:200]}`" for path in paths[:5]) if isinstance(paths, list) else ""
    commit = f"commit {run.commit[:8]}" if run.commit else "its commit"
    return f"Run {run.id} tested files that differ from {commit}{f', such as {named}' if named else ''}."


def _scope_caveat(name: str, value: str) -> Caveat:
    checks = " and ".join(words for kind, words in _CHECKS.items() if kind in value) or value
    known = {
        "only": Caveat(f"only {checks}", f"It has only {checks}, and no mutants."),
        "since": Caveat(
            f"only changes since {value}", f"It tested only the code that changed since {value}."
        ),
        "shard": Caveat(f"shard {value}", "It holds only some shards of a run that was split into parts."),
        "id": Caveat(f"retest of {value}", "It tested only one mutant again."),
        "mutate": Caveat(f"only {value}", "It tested only some lines or functions."),
        "for": Caveat("base of a review", "It tested only the mutants needed to review a change."),
        "files": Caveat("some files", "Its report covers only some of the project's files."),
        AWAITED: Caveat("no mutants yet", "Only test results or coverage have been uploaded for its commit."),
    }
    return known.get(name) or Caveat(f"{name} {value}", "It tested only a part of the project.")

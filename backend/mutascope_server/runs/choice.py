"""Chooses the run that gives a project its score, the base of a comparison, and the run that a name means."""

import re
from collections.abc import Sequence
from typing import TypeVarTuple

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries, scope
from mutascope_server.runs.scope import (
    BEST_FIRST,
    IS_COMMITTED,
    IS_OF_BRANCH,
    NEWEST_FIRST,
    Condition,
    matches_first,
)
from mutascope_server.runs.tables import GoldenPoint, Run

_BASES_TRIED = 10
#: git accepts an abbreviated commit from this length on.
SHORTEST_COMMIT = 4
_USUAL_FIRST = matches_first(Run.branch.in_(scope.USUAL_BRANCHES))
_SCORE_FIRST = matches_first(scope.HAS_PROJECT_SCORE), _USUAL_FIRST, *BEST_FIRST

Columns = TypeVarTuple("Columns")


def score_run(session: Session, project: Project, branch: str | None = None) -> Run | None:
    """Returns the run whose score the list of projects, the home page and the badge all show.

    It is the newest whole run of `branch`, else of the default branch, else of `main`, `master` or any other.
    Failing that it is a sample, then a run with uncommitted changes, and last an unfinished one.
    """
    query = _of_branch(select(Run), branch).where(Run.project_id == project.id, ~Run.narrowed)
    return session.scalar(query.order_by(*_SCORE_FIRST).limit(1))


def score_runs(session: Session, *conditions: Condition) -> dict[int, Run]:
    """Returns the `score_run` of each project that meets the conditions, by the project's id."""
    place = func.row_number().over(partition_by=Run.project_id, order_by=_SCORE_FIRST).label("place")
    ranked = _of_branch(select(Run.id, place), None).where(~Run.narrowed, *conditions).subquery()
    found = session.scalars(select(Run).join(ranked, ranked.c.id == Run.id).where(ranked.c.place == 1))
    return {run.project_id: run for run in found}


def newest_of_branch(session: Session, project: Project, branch: str | None = None) -> Run | None:
    """Returns the newest run of any kind, from the branch that `score_run` would take."""
    query = _of_branch(select(Run), branch).where(Run.project_id == project.id)
    return session.scalar(query.order_by(_USUAL_FIRST, *NEWEST_FIRST).limit(1))


def _of_branch(query: Select[*Columns], branch: str | None) -> Select[*Columns]:
    is_default = Project.default_branch.is_(None) | (Run.branch == Project.default_branch)
    return query.join_from(Run, Project).where(IS_OF_BRANCH, Run.branch == branch if branch else is_default)


def newest_scored(session: Session, run: Run) -> Run:
    """Returns the newest run of this run's branch that has a score for the project, or else this run."""
    query = queries.runs(run.project, scope.HAS_PROJECT_SCORE, scope.is_on_same_branch(run))
    return session.scalar(query.limit(1)) or run


def branch_heads(session: Session, project: Project, count: int) -> Sequence[Run]:
    """Returns the newest whole run of each branch and pull request, and its newest other run with mutants."""
    kind = Run.branch, Run.pull_request, scope.IS_WHOLE
    place = func.row_number().over(partition_by=kind, order_by=NEWEST_FIRST).label("place")
    ranked = select(Run.id, place).where(Run.project_id == project.id, scope.HAS_COUNTS).subquery()
    newest = select(ranked.c.id).where(ranked.c.place == 1)
    return session.scalars(queries.runs(project, Run.id.in_(newest)).limit(count)).all()


def likely_base(session: Session, run: Run) -> Run | None:
    """Returns the default base for comparing: the last whole run, preferably of the same tool and branch."""
    peers = select(Run).where(scope.IS_WHOLE)
    if "only" in run.scope:  # the run has checks but no mutants, so its base needs only checks
        if run.optimizers and not run.golden:
            return optimizers_base(session, run)
        peers = select(Run).where(exists().where(GoldenPoint.run_id == Run.id))
    return session.scalar(_earlier(run, peers).limit(1))


def optimizers_base(session: Session, run: Run) -> Run | None:
    """Returns the likeliest base among the recent runs that share an optimizer target with this one."""
    keys = {target.key for target in run.optimizers}
    peers = select(Run).where(queries.has_any(session, Run.optimizers))
    tried = session.scalars(_earlier(run, peers).limit(_BASES_TRIED)).all() if keys else ()
    return next((each for each in tried if any(target.key in keys for target in each.optimizers)), None)


def _earlier(run: Run, peers: Select[Run]) -> Select[Run]:
    """Narrows a query to the earlier runs that may be a base, the likeliest first."""
    is_usual = Run.branch.in_(scope.usual_branches(run.project))
    # A pull request is compared with the branch that it targets, not with an earlier run of its own branch.
    is_own = is_usual if run.pull_request else Run.branch == run.branch
    # Someone who edits and runs again wants to see what the last edit has changed.
    is_editing = run.uncommitted and not run.pull_request
    is_fit = IS_COMMITTED | (is_own & (Run.commit == run.commit)) if is_editing else IS_COMMITTED
    peers = peers.where(Run.project_id == run.project_id, scope.is_before(run), IS_OF_BRANCH, is_fit)
    return peers.order_by(
        matches_first(Run.tool == run.tool), matches_first(is_own), matches_first(is_usual), *NEWEST_FIRST
    )


def whole_run(session: Session, project_id: int, commits: Sequence[str], tool: str) -> Run | None:
    """Returns the newest whole run of the first of `commits` that has one."""
    query = select(Run.commit, Run.id).where(Run.project_id == project_id, Run.commit.in_(commits))
    query = query.where(scope.IS_WHOLE, IS_OF_BRANCH, IS_COMMITTED, Run.tool == tool)
    newest = dict(reversed(session.execute(query.order_by(*NEWEST_FIRST)).all()))
    return next((session.get(Run, newest[commit]) for commit in commits if commit in newest), None)


def runs_of_commit(session: Session, project: Project, commit: str) -> Sequence[Run]:
    """Returns a commit's runs, the best first. Either side may have abbreviated it, as the pages do."""
    is_it = Run.commit == commit
    if re.fullmatch(rf"[0-9a-fA-F]{{{SHORTEST_COMMIT},64}}", commit):
        commit = commit.lower()
        starts = [commit[:length] for length in range(SHORTEST_COMMIT, len(commit))]
        is_it |= Run.commit.startswith(commit) | Run.commit.in_(starts)
    found = session.scalars(
        select(Run).where(Run.project_id == project.id, is_it).order_by(*BEST_FIRST)
    ).all()
    longest = max((run.commit or "" for run in found), key=len, default="")
    if not all(longest.lower().startswith((run.commit or "").lower()) for run in found):
        raise BadInput(f"Several commits start with {commit}. Give more of its characters.")
    return found


def named_run(session: Session, project: Project, name: str) -> Run:
    """Finds a run by branch, run number, commit or pull request (`#12`)."""
    name = name.strip()
    number = re.fullmatch(r"(run\s*|#|!)?([0-9]{1,9})", name, re.IGNORECASE)
    tries = [Run.branch == name]
    if number:
        tries.append((Run.pull_request if number[1] in ("#", "!") else Run.id) == int(number[2]))
    runs = select(Run).where(Run.project_id == project.id).order_by(*BEST_FIRST).limit(1)
    for condition in tries:
        if run := session.scalar(runs.where(condition)):
            return run
    if not (found := runs_of_commit(session, project, name)):
        raise BadInput(f"The project has no run of a branch, a commit or a number {name[:100]!r}.")
    if run := next((each for each in found if not each.uncommitted), None):
        return run
    raise BadInput(
        f"Commit {name} was only tested with uncommitted changes. To use that run, type “run {found[0].id}”."
    )

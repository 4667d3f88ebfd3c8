"""The tables of runs, their files and their mutants. A change needs a revision in `mutascope_migrations`."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Dialect, ForeignKey, Index, TypeDecorator, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from mutascope.report.kills import MATRIX, KillCounts
from mutascope.report.model import score
from mutascope.report.sections.delta import Delta
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.report.sections.tolerances import ToleranceEntry
from mutascope_server.db.base import BIG, Base
from mutascope_server.projects.tables import Project


class _TypedJson(TypeDecorator[Any]):
    """A JSON column that holds a part of the report model."""

    impl, cache_ok = JSON, True

    def __init__(self, read: Callable[[Any], Any]) -> None:
        super().__init__()
        self.read = read

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return value.to_json() if isinstance(value, Delta) else value

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return self.read(value or {})


def _extra(empty: str, group: str, read: Callable[[Any], Any] | None = None) -> Any:
    kind = _TypedJson(read) if read else JSON
    return mapped_column(kind, server_default=empty, deferred=True, deferred_group=group)


class SourceRow(Base):
    """A file's text, stored once for all runs."""

    __tablename__ = "source"

    hash: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str]


class Run(Base):
    __tablename__ = "run"
    __table_args__ = (
        UniqueConstraint("project_id", "digest"),
        Index(None, "project_id", "started"),
        {"sqlite_autoincrement": True},  # a link to a deleted run must never lead to another
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(ForeignKey("project.id", ondelete="CASCADE"))
    #: The report's digest, so that it is stored only once. For a run made of parts, the key that they share.
    digest: Mapped[str]
    #: In UTC.
    started: Mapped[datetime]
    seconds: Mapped[float]
    commit: Mapped[str | None]
    branch: Mapped[str | None]
    #: The tested files differed from the commit, so the run is no base for it.
    uncommitted: Mapped[bool] = mapped_column(server_default=false())
    complete: Mapped[bool]
    #: The number of mutants that `--sample` drew, if the run tested them all.
    sample: Mapped[int | None]
    #: The run has a scope, such as `--since`, so its score is not that of the whole project.
    narrowed: Mapped[bool]
    scope: Mapped[dict[str, str]] = mapped_column(JSON)
    counts: Mapped[dict[str, int]] = mapped_column(JSON)
    engine: Mapped[dict[str, Any]] = mapped_column(JSON)
    notes: Mapped[list[str]] = mapped_column(JSON, deferred=True, deferred_group="remarks")
    findings: Mapped[list[Finding]] = mapped_column(
        _TypedJson(Finding.list_of), deferred=True, deferred_group="remarks"
    )
    skipped_files: Mapped[dict[str, str]] = mapped_column(JSON, deferred=True, deferred_group="remarks")
    tests: Mapped[list[str]] = mapped_column(JSON, deferred=True)
    #: This counter goes up whenever the run's mutants change, which invalidates cached results.
    edition: Mapped[int] = mapped_column(server_default="0")
    pull_request: Mapped[int | None]
    missing_shards: Mapped[list[int]] = mapped_column(JSON, server_default="[]")
    tool: Mapped[str] = mapped_column(server_default="")
    survivors_only: Mapped[bool] = mapped_column(server_default=false())
    stated_score: Mapped[float | None]
    unlisted: Mapped[dict[str, int]] = mapped_column(JSON, server_default="{}")
    other_files: Mapped[list[str]] = _extra("[]", "other_files")
    changes: Mapped[Delta] = _extra("{}", "changes", Delta.of)
    golden: Mapped[list[GoldenCase]] = _extra("[]", "checks", GoldenCase.list_of)
    optimizers: Mapped[list[OptimizerTarget]] = _extra("[]", "checks", OptimizerTarget.list_of)
    #: Each `TestResult`, and each file's `Coverage`, is stored as the list of its fields.
    test_results: Mapped[list[list[Any]]] = _extra("[]", "attachments")
    coverage: Mapped[dict[str, list[Any]]] = _extra("{}", "attachments")
    #: Survivors counted by cause, the most frequent first, and killed mutants counted by `killed_how`.
    causes: Mapped[dict[str, int]] = mapped_column(JSON, server_default="{}")
    killed_how: Mapped[dict[str, int]] = mapped_column(JSON, server_default="{}")
    #: The rows of `kills.per_test`. It is empty unless the run has a kill matrix.
    kills: Mapped[list[KillCounts]] = _extra("[]", "kills")
    tolerances: Mapped[list[ToleranceEntry]] = _extra("[]", "tolerances")
    #: How many mutants each test was seen to kill. None until that is counted.
    killers: Mapped[dict[str, int] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    #: The cached comparison with the run's likely base. See `comparison/cache.py`.
    sketch: Mapped[dict[str, Any]] = _extra("{}", "sketch")

    project: Mapped[Project] = relationship(lazy="joined", innerjoin=True)

    @property
    def has_checks(self) -> bool:
        return bool(self.golden or self.optimizers)

    @property
    def has_matrix(self) -> bool:
        return bool(self.engine.get(MATRIX))

    def score_of(self, counts: dict[str, int]) -> float | None:
        return None if self.survivors_only else score(counts)

    @property
    def score(self) -> float | None:
        return self.score_of(self.counts) if self.stated_score is None else self.stated_score


class RunPart(Base):
    """A shard of a run, or a module of a Stryker report."""

    __tablename__ = "part"
    __table_args__ = (UniqueConstraint("run_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("run.id", ondelete="CASCADE"))
    name: Mapped[str]
    digest: Mapped[str]
    #: The part's report without sources and mutants. The run's columns are merged from these.
    summary: Mapped[dict[str, Any]] = mapped_column(JSON)
    #: The fix as the part's report has it. The run's fix is merged from those of all parts.
    fix: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)


class LocalReportRow(Base):
    """A report file that has been stored. The row outlives its run, so that a deleted run is not reloaded."""

    __tablename__ = "picked_up"

    project: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("run.id", ondelete="SET NULL"), index=True)


class FileRow(Base):
    __tablename__ = "file"
    __table_args__ = (UniqueConstraint("run_id", "path"),)

    id: Mapped[int] = mapped_column(BIG, primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("run.id", ondelete="CASCADE"))
    path: Mapped[str]
    source_hash: Mapped[str] = mapped_column(ForeignKey("source.hash"), index=True)
    counts: Mapped[dict[str, int]] = mapped_column(JSON)
    language: Mapped[str] = mapped_column(server_default="python")
    partial: Mapped[bool] = mapped_column(server_default=false())
    unlisted: Mapped[dict[str, int]] = mapped_column(JSON, server_default="{}")
    #: The survivors' ids, one per line, and a digest of them and the source. Both are None while a job runs.
    survivors: Mapped[str | None] = mapped_column(deferred=True)
    digest: Mapped[str | None]

    source: Mapped[SourceRow] = relationship()


class MutantRow(Base):
    __tablename__ = "mutant"

    file_id: Mapped[int] = mapped_column(BIG, ForeignKey("file.id", ondelete="CASCADE"), primary_key=True)
    rank: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str]
    operator: Mapped[str]
    start_line: Mapped[int]
    start_column: Mapped[int]
    end_line: Mapped[int]
    end_column: Mapped[int]
    replacement: Mapped[str]
    status: Mapped[str]
    reason: Mapped[str]
    function: Mapped[str]
    ignored_by: Mapped[str]
    static: Mapped[bool]
    #: Positions in the run's `tests`, since the same long names come up for every mutant.
    covered_by: Mapped[list[int]] = mapped_column(JSON)
    killed_by: Mapped[list[int]] = mapped_column(JSON)
    tests_completed: Mapped[int | None]
    duration_ms: Mapped[float | None]
    reused: Mapped[bool]
    by_seed: Mapped[dict[str, str]] = mapped_column(JSON)
    #: The id of the part that uploaded the mutant, or of the job's task that judged it.
    part: Mapped[int | None]
    #: Fields that are often empty, such as `evidence`. `_DETAILS` in `store/mutant_rows.py` lists them.
    details: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    #: These two are set only for a survivor with a cause, so that filters need not read `details`.
    cause: Mapped[str | None]
    group_key: Mapped[str | None]


class SurvivorGroup(Base):
    """Survivors that one action would fix. The rows of its mutants have its key in `group_key`."""

    __tablename__ = "survivor_group"

    run_id: Mapped[int] = mapped_column(ForeignKey("run.id", ondelete="CASCADE"), primary_key=True)
    #: The rank counts from 1, for the group with the highest total priority.
    rank: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str]
    #: The most frequent cause. `causes` has the number of survivors for each.
    cause: Mapped[str]
    causes: Mapped[dict[str, int]] = mapped_column(JSON)
    next_step: Mapped[str]
    count: Mapped[int]
    #: The total priority of its survivors. It is None for a run that an older release has stored.
    weight: Mapped[float | None]
    #: The number of the group's survivors in each file, the highest first.
    files: Mapped[dict[str, int]] = mapped_column(JSON)


class GoldenPoint(Base):
    """One golden case's result in one run, so that its history can be drawn without loading each run."""

    __tablename__ = "golden_point"
    __table_args__ = (Index(None, "name", "run_id"),)

    run_id: Mapped[int] = mapped_column(ForeignKey("run.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    #: A digest of the suite's and the case's names.
    name: Mapped[str]
    device: Mapped[str]
    status: Mapped[str]
    used: Mapped[float | None]

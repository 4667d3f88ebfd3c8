"""Jobs, their tasks and logs, nodes, and verdicts to reuse."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "003"
down_revision = "002"

_BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _columns(required: dict[str, Any], optional: dict[str, Any]) -> "list[sa.Column[Any]]":
    return [
        sa.Column(name, kind, nullable=group is optional)
        for group in (required, optional)
        for names, kind in group.items()
        for name in names.split()
    ]


def _create(
    table: str, columns: "list[sa.Column[Any]]", key: str, parents: dict[str, str], **options: Any
) -> None:
    owners = (
        sa.ForeignKeyConstraint([f"{name}_id"], [f"{name}.id"], name=f"fk_{table}_{name}_id", ondelete=rule)
        for name, rule in parents.items()
    )
    op.create_table(
        table, *columns, sa.PrimaryKeyConstraint(*key.split(), name=f"pk_{table}"), *owners, **options
    )


def upgrade() -> None:
    for column in _columns({}, {"gpu repo_token deploy_key": sa.Text, "time_limit": sa.Double}):
        op.add_column("project", column)
    job = _columns(
        {"id project_id total": sa.Integer, "ref state reason asked_by": sa.Text, "kinds": sa.JSON}
        | {"time_limit spent": sa.Double, "created": sa.DateTime, "no_cache": sa.Boolean},
        {
            "run_id pull_request": sa.Integer,
            "commit branch gpu": sa.Text,
            "busy_since started served ended": sa.DateTime,
        },
    )
    _create("job", job, "id", {"project": "CASCADE", "run": "SET NULL"}, sqlite_autoincrement=True)
    task = _columns(
        {"id job_id number tries failures furthest size judged lanes": sa.Integer, "expected": sa.Double}
        | {"step kind queue state failed_on node device activity": sa.Text, "not_before": sa.DateTime}
        | {"mutants flaky summary": sa.JSON},
        {"lease_ends started ended": sa.DateTime, "node_id": sa.Integer, "overhead": sa.Double},
    )
    _create("task", task, "id", {"job": "CASCADE"}, sqlite_autoincrement=True)
    entry = _columns({"id": _BIG, "job_id": sa.Integer, "source text": sa.Text, "at": sa.DateTime}, {})
    _create("log_entry", entry, "id", {"job": "CASCADE"})
    node = _columns(
        {"id slots lanes": sa.Integer, "name version": sa.Text, "gpus": sa.JSON}
        | {"has_gpu has_stopped": sa.Boolean, "started expires": sa.DateTime},
        {},
    )
    _create("node", node, "id", {}, sqlite_autoincrement=True)
    known = _columns(
        {
            "project_id": sa.Integer,
            "shelf mutant": sa.Text,
            "seed": _BIG,
            "body": sa.JSON,
            "saved": sa.DateTime,
        },
        {},
    )
    _create("known", known, "project_id shelf mutant seed", {"project": "CASCADE"})
    for table, *columns in map(
        str.split,
        ("job project_id", "job run_id", "job state", "task job_id", "task state queue", "log_entry job_id"),
    ):
        op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)

"""Survivors' causes and groups, and kills per test."""

import hashlib
from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

revision = "005"
down_revision = "004"

_RUN = sa.table("run", sa.column("id"), sa.column("causes", sa.JSON))
_FILE = sa.table("file", *map(sa.column, ("id", "run_id", "path")))
_MUTANT = sa.table(
    "mutant", *map(sa.column, ("file_id", "status", "cause", "group_key")), sa.column("details", sa.JSON)
)


def upgrade() -> None:
    for name, empty in ("causes", "{}"), ("killed_how", "{}"), ("kills", "[]"):
        op.add_column("run", sa.Column(name, sa.JSON, nullable=False, server_default=empty))
    for name in ("cause", "group_key"):
        op.add_column("mutant", sa.Column(name, sa.Text))
    groups = op.create_table(
        "survivor_group",
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("run_id", "rank", "count")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("key", "cause", "next_step")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("causes", "files")),
        sa.PrimaryKeyConstraint("run_id", "rank", name="pk_survivor_group"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_survivor_group_run_id", ondelete="CASCADE"),
    )
    _group_known_causes(op.get_bind(), groups)


def _group_known_causes(connection: sa.Connection, groups: sa.Table) -> None:
    """Uploads could already name a cause, but no next step. So each cause makes one group."""
    mutant, stated = _MUTANT.c, _MUTANT.c.details["cause"].as_string()
    is_survivor = mutant.status.in_(("Survived", "NoCoverage"))
    connection.execute(_MUTANT.update().where(is_survivor, stated.is_not(None)).values(cause=stated))
    place = _FILE.c.run_id, mutant.cause, _FILE.c.path
    query = sa.select(*place, sa.func.count()).where(mutant.file_id == _FILE.c.id, mutant.cause.is_not(None))
    runs: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for run, cause, path, count in connection.execute(query.group_by(*place)):
        runs[run][cause][path] = count
    for run, files in runs.items():
        counts = {
            cause: files[cause].total() for cause in sorted(files, key=lambda c: (-files[c].total(), c))
        }
        connection.execute(_RUN.update().where(_RUN.c.id == run).values(causes=counts))
        is_in_run = mutant.file_id.in_(sa.select(_FILE.c.id).where(_FILE.c.run_id == run))
        for rank, (cause, count) in enumerate(counts.items(), 1):
            key = hashlib.sha256(cause.encode()).hexdigest()[:16]
            connection.execute(_MUTANT.update().where(is_in_run, mutant.cause == cause).values(group_key=key))
            row = {"run_id": run, "rank": rank, "key": key, "cause": cause, "next_step": "", "count": count}
            connection.execute(
                groups.insert(), row | {"causes": {cause: count}, "files": dict(files[cause].most_common())}
            )

"""The command `mutascope prune`, which deletes old runs."""

import os
from datetime import timedelta
from pathlib import Path

import click

from mutascope.text import plural, printable
from mutascope_server.commands.database import database


@click.command()
@click.option(
    "--older-than",
    metavar="DAYS",
    type=click.IntRange(0, 36500),
    default=90,
    show_default=True,
    help="Delete runs that started before that.",
)
@click.option(
    "--keep",
    metavar="N",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    help="But keep each project's newest N.",
)
@click.option("--project", metavar="NAME", help="Only this project.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
def prune(older_than: int, keep: int, project: str | None, dry_run: bool) -> None:
    """Delete old runs and jobs. The run behind a project's badge always stays."""
    with database() as engine:
        from sqlalchemy.orm import Session

        from mutascope_server.db.base import now
        from mutascope_server.db.database import VARIABLE
        from mutascope_server.projects import store as project_store
        from mutascope_server.runs import queries
        from mutascope_server.runs.store import retention
        from mutascope_server.runs.store.local_reports import LocalReports

        # With the default database in `.mutascope`, import the local report files so they are pruned too.
        local_reports = None if os.environ.get(VARIABLE) else LocalReports(engine, Path.cwd())
        if local_reports:
            local_reports.refresh()
        before = now() - timedelta(days=older_than)
        with Session(engine) as session:
            chosen = (
                [project_store.named(session, project)]
                if project is not None
                else queries.all_projects(session)
            )
            expired = {each.name: retention.expired(session, each, before, keep) for each in chosen}
        for name, ids in expired.items():
            if ids and not dry_run:
                retention.delete_runs(engine, ids)
            verb = "would delete" if dry_run else "deleted"
            click.echo(printable(f"{name}: {verb} {plural(len(ids), 'run')}"))
        for each in () if dry_run else chosen:
            retention.delete_old_jobs(engine, each, before)
        if local_reports and local_reports.name in expired and not dry_run:
            local_reports.delete_pruned_files()
        if not expired:
            click.echo("There are no projects.")

"""`mutascope serve` as a real process."""

import contextlib
import re
import signal

from harness.server.sites import add_project
from mutascope.report import folder
from mutascope.report.document import write_report
from mutascope_server.db.database import database_url, open_database


@contextlib.contextmanager
def serving(project, *arguments):
    """Runs the server on a free port, and yields its URL."""
    with project.start("serve", "--port=0", *arguments) as server:
        try:
            found = re.search(r"(http://\S+)/", server.stdout.readline())
            assert found, server.stderr.read()
            yield found[1]
        finally:
            server.send_signal(signal.SIGINT)
            errors = server.communicate(timeout=30)[1]
    assert server.returncode == 0 and "Traceback" not in errors, errors


@contextlib.contextmanager
def served_database(project):
    """Runs the server without a worker, and yields its URL and its database, with a project `demo`."""
    engine = open_database(database_url(project.root))
    add_project(engine, "demo")
    try:
        with serving(project, "--no-worker") as url:
            yield url, engine
    finally:
        engine.dispose()


def add_run(project, report):
    write_report(report, path := folder.new_run_path(project.root))
    return path

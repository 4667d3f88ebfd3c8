"""`mutascope serve` as a real process."""

import contextlib
import re
import signal

from mutascope.report import folder
from mutascope.report.document import write_report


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


def add_run(project, report):
    write_report(report, path := folder.new_run_path(project.root))
    return path

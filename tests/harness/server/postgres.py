"""A private Postgres for tests, and a PgBouncer in transaction mode in front of it."""

import contextlib
import os
import shutil
import socket
import tempfile
from pathlib import Path

from benchmarks.support.postgres import find_binaries, private_postgres
from benchmarks.support.services import Service, free_port
from harness import lacking


def running_postgres():
    binaries = find_binaries()
    if not binaries:
        lacking("Postgres: no initdb is on the PATH or under /usr/lib/postgresql")
    return private_postgres(binaries, durable=False)


@contextlib.contextmanager
def running_pgbouncer(url):
    """Runs PgBouncer and yields its URL. It resets the connection after each transaction, so that code
    that relies on a connection's state fails at once, and not only under load."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        lacking("pgbouncer on the PATH or in /usr/sbin")
    port = free_port()

    def answers():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    with tempfile.TemporaryDirectory(prefix="pgbouncer-", dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"{url.username}" "{url.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={url.host} port={url.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = {folder / 'users'}\n"
            "pool_mode = transaction\nserver_reset_query_always = 1\n"
        )
        as_user = ["--user=nobody"] if os.geteuid() == 0 else []  # PgBouncer refuses to run as root
        with Service([program, *as_user, str(folder / "pgbouncer.ini")], folder / "log", answers):
            yield url.set(port=port)

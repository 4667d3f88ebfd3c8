"""A private Postgres on loopback, from the binaries on the machine."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import URL


@dataclass(frozen=True)
class Postgres:
    binaries: Path
    url: URL

    def execute(self, statement: str) -> None:
        with psycopg.connect(self.url.render_as_string(hide_password=False), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, options: str = "") -> URL:
        name = f"db_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url.set(drivername="postgresql+psycopg", database=name)


def find_binaries() -> Path | None:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


@contextlib.contextmanager
def private_postgres(binaries: Path, durable: bool = True) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as name, socket.socket() as probe:
        folder, password = Path(name), secrets.token_hex(12)
        (folder / "password").write_text(password)
        options: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        creation = ["-D", "data", "-U", "test", "-A", "password", "--pwfile=password", "-E", "UTF8"]
        subprocess.run([binaries / "initdb", *creation, "--no-locale", "--no-sync"], check=True, **options)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        command = [str(binaries / "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        postgres = Postgres(
            binaries, URL.create("postgresql", "test", password, "127.0.0.1", port, "postgres")
        )
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command + ["-F"] * (not durable), stderr=log, **options) as server,
        ):
            try:
                _await_start(postgres, server, folder / "log")
                yield postgres
            finally:
                server.send_signal(signal.SIGQUIT)


def _await_start(postgres: Postgres, server: "subprocess.Popen[Any]", log: Path) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(psycopg.OperationalError):
            return postgres.execute("SELECT 1")
        time.sleep(0.05)
    raise RuntimeError(f"Postgres did not start:\n{log.read_text()}")

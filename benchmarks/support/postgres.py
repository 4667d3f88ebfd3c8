"""A private Postgres on loopback, from the binaries on the machine."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import URL

from benchmarks.support.services import Service, free_port


@dataclass(frozen=True)
class Postgres:
    binaries: Path
    url: URL
    service: Service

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
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as name:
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
        port = free_port()
        command = [str(binaries / "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]

        def answers() -> bool:
            with contextlib.suppress(psycopg.OperationalError):
                postgres.execute("SELECT 1")
                return True
            return False

        flags = [] if durable else ["-F"]
        service = Service(command + flags, folder / "log", answers, signal.SIGQUIT, options)
        url = URL.create("postgresql", "test", password, "127.0.0.1", port, "postgres")
        postgres = Postgres(binaries, url, service)
        with service:
            yield postgres

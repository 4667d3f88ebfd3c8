"""The benchmarks' private Postgres, for tests."""

from benchmarks.postgres import find_binaries, private_postgres
from harness import lacking


def running_postgres():
    binaries = find_binaries()
    if not binaries:
        lacking("Postgres: no initdb is on the PATH or under /usr/lib/postgresql")
    return private_postgres(binaries, durable=False)

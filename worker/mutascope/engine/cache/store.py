"""Verdicts of earlier runs, saved as they come, in `.mutascope/cache.db`. It can always be deleted."""

import contextlib
import dataclasses
import json
import sqlite3
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from mutascope.engine.cache.environment_digest import OutsideUses
from mutascope.engine.model.verdict import Verdict
from mutascope.report.model import Status, TestResult
from mutascope.report.sections.findings import Finding
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.sections.optimizers import OptimizerTarget
from mutascope.report.sections.tolerances import ToleranceEntry

_VERSION = 2
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS verdict (
    mutant TEXT, seed INTEGER, killer TEXT, digest TEXT, evidence TEXT, body TEXT, PRIMARY KEY (mutant, seed)
);
CREATE TABLE IF NOT EXISTS baseline (id INTEGER PRIMARY KEY, body TEXT);
PRAGMA user_version = {_VERSION};
"""
DAMAGE = (sqlite3.Error, ValueError, TypeError, KeyError)


@dataclass(frozen=True)
class CachedVerdict:
    verdict: Verdict
    #: `digest` covers the whole project and its environment, and `evidence` only what the verdict depends on.
    digest: str
    evidence: str

    @classmethod
    def read(cls, verdict: dict[str, Any], digest: str, evidence: str) -> Self:
        fields = {**verdict, "status": Status(verdict["status"]), "is_reused": True}
        return cls(Verdict(**fields), digest, evidence)


@dataclass(frozen=True)
class CachedBaseline:
    """The results of the last baseline. While its digest is unchanged, it need not run again."""

    digest: str
    uses: OutsideUses
    #: Files of the project that tests read.
    reads: list[str]
    tests: list[str]
    findings: list[Finding]
    notes: list[str]
    #: How many tests did not run for lack of a GPU.
    without_gpu: int
    golden: list[GoldenCase]
    optimizers: list[OptimizerTarget]
    test_results: list[TestResult]
    tolerances: list[ToleranceEntry]

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Self:
        typed: dict[str, Any] = {
            "uses": OutsideUses(**fields["uses"]),
            "findings": Finding.list_of(fields["findings"]),
            "golden": GoldenCase.list_of(fields["golden"]),
            "optimizers": OptimizerTarget.list_of(fields["optimizers"]),
            "test_results": [TestResult(*row) for row in fields["test_results"]],
        }
        return cls(**(fields | typed))


class VerdictStore(Protocol):
    def get(self, mutant: str, seed: int) -> CachedVerdict | None: ...

    def put(self, mutant: str, seed: int, saved: CachedVerdict) -> None: ...

    def forget_kills(self, killers: Iterable[str]) -> None: ...

    def last_baseline(self) -> CachedBaseline | None: ...

    def put_baseline(self, baseline: CachedBaseline) -> None: ...


class Cache:
    """The verdicts in SQLite. A damaged or locked file only causes cache misses, and never fails a run."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._connection = _connect(path)
        except sqlite3.OperationalError:
            self._connection = _connect(":memory:")
        except sqlite3.DatabaseError:
            for suffix in ("", "-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            self._connection = _connect(path)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock, contextlib.suppress(sqlite3.Error):
            return self._connection.execute(statement, values).fetchall()
        return []

    def get(self, mutant: str, seed: int) -> CachedVerdict | None:
        query = "SELECT body, digest, evidence FROM verdict WHERE mutant = ? AND seed = ?"
        for body, digest, evidence in self._execute(query, mutant, seed):
            with contextlib.suppress(*DAMAGE):
                return CachedVerdict.read(json.loads(body), digest, evidence)
        return None

    def put(self, mutant: str, seed: int, saved: CachedVerdict) -> None:
        killer, body = ascii(saved.verdict.killer), json.dumps(vars(saved.verdict))
        row = mutant, seed, killer, saved.digest, saved.evidence, body
        self._execute("REPLACE INTO verdict VALUES (?, ?, ?, ?, ?, ?)", *row)

    def forget_kills(self, killers: Iterable[str]) -> None:
        for killer in killers:
            self._execute("DELETE FROM verdict WHERE killer = ?", ascii(killer))

    def last_baseline(self) -> CachedBaseline | None:
        for (body,) in self._execute("SELECT body FROM baseline"):
            with contextlib.suppress(*DAMAGE):
                return CachedBaseline.read(json.loads(body))
        return None

    def put_baseline(self, baseline: CachedBaseline) -> None:
        self._execute("REPLACE INTO baseline VALUES (1, ?)", json.dumps(dataclasses.asdict(baseline)))

    def close(self) -> None:
        self._connection.close()


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
    try:
        if connection.execute("PRAGMA user_version").fetchone()[0] not in (0, _VERSION):
            raise sqlite3.DatabaseError("made by another release")
        connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection

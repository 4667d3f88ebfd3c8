"""What a run is told when it is one shard of a job, on a node that it may share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mutascope.engine.cache.fingerprints import Fingerprints
from mutascope.engine.cache.store import VerdictStore
from mutascope.engine.host.host_locks import HostLocks
from mutascope.report.model import Report


@dataclass(frozen=True)
class Assignment:
    cache: VerdictStore
    #: Id to path of the mutants to judge. None for all.
    mutants: Mapping[str, str] | None = None
    #: Key to finding, for tests that other shards have caught flaking.
    flaky: Mapping[str, dict[str, str]] = field(default_factory=dict)
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    host_locks: HostLocks = field(default_factory=HostLocks)
    #: Another checkout of the project, to which the interpreter's editable install leads.
    twin: Path | None = None
    #: Raise Starved, instead of setting aside the tests that lack GPU memory.
    may_be_repeated: bool = False
    #: In place of the file that `--for` names.
    head: Report | None = None

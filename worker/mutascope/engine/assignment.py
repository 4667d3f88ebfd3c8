"""The extra inputs of a run that is one shard of a job, on a node that other runs may share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mutascope.engine.cache.fingerprints import Fingerprints
from mutascope.engine.cache.store import VerdictStore
from mutascope.engine.host.host_locks import HostLocks
from mutascope.engine.test_map.stored import MapStore
from mutascope.report.model import Report


@dataclass(frozen=True)
class Assignment:
    cache: VerdictStore
    #: Maps the id of each mutant to judge to its file. None stands for all mutants.
    mutants: Mapping[str, str] | None = None
    #: The findings, by test key, for tests that other shards have found to be flaky.
    flaky: Mapping[str, dict[str, str]] = field(default_factory=dict)
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    host_locks: HostLocks = field(default_factory=HostLocks)
    #: Another checkout that an editable install points to. Imports from it are redirected to the workspace.
    twin: Path | None = None
    #: If true, raise GpuOutOfMemory instead of setting aside the tests that run out of GPU memory.
    may_be_repeated: bool = False
    #: The report to use instead of the file that `--for` names.
    head: Report | None = None
    #: Where the test map is kept, if not in the project's own folder.
    map_store: MapStore | None = None

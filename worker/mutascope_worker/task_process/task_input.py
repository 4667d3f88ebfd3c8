"""What a worker tells the process, as one line of JSON on its standard input."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class ScopeFolders(NamedTuple):
    """What a node keeps between the jobs of one branch or pull request."""

    home: Path
    environments: Path


@dataclass
class TaskInput:
    checkout: str
    python: str
    lanes: int
    device: str
    kinds: list[str]
    #: The `ScopeFolders` that it may write to. Code that is not on the default branch may read that branch's.
    own_folders: list[str] = field(default_factory=list)
    shared_folders: list[str] = field(default_factory=list)
    #: For a shard. Without one, the job is planned.
    kind: str = ""
    #: Id to path.
    mutants: dict[str, str] = field(default_factory=dict)
    flaky: dict[str, dict[str, str]] = field(default_factory=dict)
    no_cache: bool = False
    #: It has not failed yet, so a fault that may pass is worth another try.
    may_be_repeated: bool = False
    #: Id, seed and body of each entry of the cache. The baseline's has no id.
    known: list[tuple[str, int, dict[str, Any]]] = field(default_factory=list)
    #: The files of `Turns`, where there are neighbours.
    gpu_turns: list[str] = field(default_factory=list)
    host_turns: list[str] = field(default_factory=list)
    #: For a pull request: its base branch's name and tip, and for the plan the merge base.
    base_branch: str = ""
    base_tip: str = ""
    merge_base: str = ""
    #: For the plan of a pull request's base: the pull request's report.
    head: dict[str, Any] | None = None
    has_gpu_nodes: bool = False
    #: For a fix: the report of the finished run, and the time that it may take.
    report: dict[str, Any] | None = None
    seconds: float | None = None

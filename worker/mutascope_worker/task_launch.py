"""Gives one task its folders, its user and its GPUs, and builds the command that starts its process."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mutascope_worker import devices
from mutascope_worker.node_config import NodeConfig
from mutascope_worker.node_folder import DEFAULT_BRANCH
from mutascope_worker.remote import Remote, origins_of
from mutascope_worker.sandbox.launcher import Launch
from mutascope_worker.sandbox.view import View
from mutascope_worker.task_process.messages import TaskInput

COMMAND = (sys.executable, "-P", "-m", "mutascope_worker.task_process")


@dataclass(frozen=True)
class CodeOrigin:
    """The project and the scope whose code a task runs."""

    project_id: int
    #: The names of the project's and the scope's folders. See `node_folder`.
    project: str
    scope: str
    #: The project's own repository, and those of all projects.
    remote: Remote
    remotes: tuple[Remote, ...]

    def may_read(self, tree: Path) -> bool:
        """A task may read the folder of an editable install, unless that is another project's checkout."""
        origins = origins_of(tree)
        owners = [each for each in (self.remote, *self.remotes) if each.has_checkout(tree, origins)]
        return self.remote in owners or not owners


@contextlib.contextmanager
def task_launch(
    config: NodeConfig, slot: devices.NodeSlot, has_gpu: bool, origin: CodeOrigin, task_input: TaskInput
) -> Iterator[Launch]:
    """Prepare the task's sandbox, and fill in the folders and lock files of `task_input`."""
    sandbox, folders, checkout = config.sandbox, config.folder.projects, Path(task_input.checkout)
    trees = tuple(filter(origin.may_read, sandbox.view.working_trees))
    sandbox = replace(sandbox, view=replace(sandbox.view, working_trees=trees))
    user = sandbox.user_for(origin.project_id, origin.scope == DEFAULT_BRANCH)
    if user:
        user.give(checkout)
    if len(config.slots) > 1:
        task_input.host_turns = config.folder.turns("host")
    if has_gpu and sum(other.group == slot.group for other in config.slots) > 1:
        task_input.gpu_turns = config.folder.turns(f"gpu-{slot.group}")
    readable = [checkout.parent, *map(Path, task_input.host_turns + task_input.gpu_turns)]
    with folders.opened(origin.project, origin.scope, user) as own:
        task_input.own_folders = list(map(str, own))
        if origin.scope != DEFAULT_BRANCH:
            shared = folders.scope(origin.project, DEFAULT_BRANCH)
            task_input.shared_folders = list(map(str, shared))
            readable += shared
        gpus = slot.gpus if has_gpu else ()
        repositories = tuple(each.folder for each in origin.remotes if each.folder)
        view = View(tuple(readable), (checkout, *own), repositories, devices.device_files(gpus))
        variables = {devices.VISIBLE: slot.visible if has_gpu else ""}
        if not sandbox.shares_home:
            variables["HOME"] = str(own.home)
        with sandbox.launch(COMMAND, view, variables, user) as launch:
            yield launch

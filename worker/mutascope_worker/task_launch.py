"""Gives one task its folders, its user and its GPUs, and with them the command that starts its process."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mutascope_worker import devices
from mutascope_worker.node_config import NodeConfig
from mutascope_worker.node_folder import DEFAULT_BRANCH
from mutascope_worker.remote import Remote
from mutascope_worker.sandbox.launcher import Launch
from mutascope_worker.sandbox.view import View
from mutascope_worker.task_process.task_input import TaskInput

COMMAND = (sys.executable, "-P", "-m", "mutascope_worker.task_process")


@dataclass(frozen=True)
class CodeOrigin:
    """Whose code a task runs."""

    project_id: int
    #: The names of its folders. See `project_folders`.
    project: str
    scope: str
    #: Its own repository, and those of all projects.
    remote: Remote
    remotes: tuple[Remote, ...]

    def may_read(self, tree: Path) -> bool:
        """Not another project's source, although the worker's interpreter has that installed."""
        return self.remote.has_checkout(tree) or not any(each.has_checkout(tree) for each in self.remotes)


@contextlib.contextmanager
def task_launch(
    outfit: NodeConfig, slot: devices.NodeSlot, has_gpu: bool, origin: CodeOrigin, order: TaskInput
) -> Iterator[Launch]:
    """Also tells the order where its folders are."""
    sandbox, folders, checkout = outfit.sandbox, outfit.folder.projects, Path(order.checkout)
    trees = tuple(filter(origin.may_read, sandbox.view.working_trees))
    sandbox = replace(sandbox, view=replace(sandbox.view, working_trees=trees))
    user = sandbox.user_for(origin.project_id, origin.scope == DEFAULT_BRANCH)
    if user:
        user.give(checkout)
    if len(outfit.slots) > 1:
        order.host_turns = outfit.folder.turns("host")
    if has_gpu and sum(other.group == slot.group for other in outfit.slots) > 1:
        order.gpu_turns = outfit.folder.turns(f"gpu-{slot.group}")
    readable = [checkout.parent, *map(Path, order.host_turns + order.gpu_turns)]
    with folders.opened(origin.project, origin.scope, user) as own:
        order.home, order.environments = map(os.fspath, own)
        if origin.scope != DEFAULT_BRANCH:
            shared = folders.scope(origin.project, DEFAULT_BRANCH)
            order.shared_home, order.shared_environments = map(os.fspath, shared)
            readable += shared
        gpus = slot.gpus if has_gpu else ()
        repositories = tuple(each.folder for each in origin.remotes if each.folder)
        view = View(tuple(readable), (checkout, *own), repositories, devices.device_files(gpus))
        variables = {devices.VISIBLE: slot.visible if has_gpu else ""}
        if not sandbox.shares_home:
            variables["HOME"] = order.home
        with sandbox.launch(COMMAND, view, variables, user) as launch:
            yield launch

"""A node's flags and configuration. Also builds the node's sandbox, and tests it at start-up."""

import site
import subprocess
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Engine

import mutascope
from mutascope.errors import BadInput
from mutascope.text import headline
from mutascope_server.db.database import files_of
from mutascope_server.db.key_file import key_file
from mutascope_worker.devices import NodeSlot
from mutascope_worker.node_folder import NodeFolder
from mutascope_worker.sandbox import view
from mutascope_worker.sandbox.launcher import Mechanism, Sandbox, choose_mechanism
from mutascope_worker.sandbox.users import User
from mutascope_worker.sandbox.variables import passed_variables

_REDIS_PORT = 6379
#: A setup installs packages through these ports, so they are never closed.
_WEB_PORTS = {80, 443}
#: Mutascope's own code stays visible, even where Mutascope is one of the tested projects.
_OWN_CODE = (Path(mutascope.__file__).parents[1], Path(__file__).parents[1])


@dataclass(frozen=True)
class WorkerFlags:
    """The flags of `mutascope worker`."""

    python: str | None
    name: str | None
    folder: Path | None
    slots: int | None
    jobs: int | None
    slots_per_gpu: int
    gpus_per_slot: int
    gpus: tuple[str, ...]
    no_gpu: bool
    run_as: str | None
    pass_env: tuple[str, ...]
    allow_read: tuple[Path, ...]
    allow_write: tuple[Path, ...]
    close_port: tuple[int, ...]
    unconfined: bool
    lease: int | None
    check: bool
    with_parent: bool


def make_sandbox(
    flags: WorkerFlags, python: str, folder: Path, engine: Engine, broker: str | None
) -> Sandbox:
    """Build and test the sandbox. `folder` is this node's, and its siblings belong to other workers."""
    nodes = folder.parent
    user = User.named(flags.run_as) if flags.run_as else None
    variables = passed_variables(flags.pass_env, shares_home=flags.unconfined and not user)
    secrets = [path.resolve() for path in (*files_of(engine.url), key_file(engine.url)) if path]
    named = view.of_variables(variables)
    if not user:
        # A task has another home, so Python would miss the packages of `pip install --user`.
        variables.setdefault("PYTHONUSERBASE", site.getuserbase())
    if flags.unconfined:
        sandbox = Sandbox(Mechanism.NONE, view.View(), variables, user)
    else:
        mechanism = choose_mechanism(user)
        _check_writable(flags.allow_write, [nodes, *secrets])
        hidden = (nodes, Path.home(), Path.cwd(), *secrets, *(path.parent for path in secrets))
        visible = view.View(_absolute(flags.allow_read), _absolute(flags.allow_write), hidden)
        visible |= named
        for each in {python, sys.executable}:
            visible |= view.of_python(each, variables)
        visible |= view.View(readable=_OWN_CODE)
        ports = {*flags.close_port, *_ports(engine, broker)} - _WEB_PORTS
        sandbox = Sandbox(mechanism, visible, variables, user, tuple(sorted(ports)))
    if user or not flags.unconfined:
        _try_out(sandbox, python, folder / "turns", secrets)
    return sandbox


def _absolute(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(path.absolute() for path in paths)


def _check_writable(folders: Iterable[Path], own: Collection[Path]) -> None:
    for folder in folders:
        for path in own:
            if path.is_relative_to(folder.resolve()):
                raise BadInput(f"--allow-write {folder}: that would give tested code {path}.")


def _ports(engine: Engine, broker: str | None) -> set[int]:
    """Return the ports of the database and the broker, which may admit local users without a password."""
    found = set()
    if engine.dialect.name == "postgresql":
        with engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
            found.add(driver.info.port)
    if broker and urlsplit(broker).hostname:
        found.add(urlsplit(broker).port or _REDIS_PORT)
    return found


def _try_out(sandbox: Sandbox, python: str, folder: Path, secrets: Collection[Path]) -> None:
    """Reject a sandbox that lacks a program or exposes a secret, before any job runs in it."""
    user = sandbox.user_for(project_id=0, is_default_branch=True)
    who = f"--run-as {user.name}: that user" if user else "Confined code"
    script = """
        "$1" -P -c "import mutascope_worker" || { echo "has no access to Mutascope itself"; exit; }
        "$2" -c "" || { echo "has no access to $2"; exit; }
        test -x "$3" || { echo "has no access to $3"; exit; }
        shift 3
        for secret; do (: <"$secret") 2>/dev/null && { echo "can read $secret"; exit; }; done
        echo works
    """
    command = ["/bin/sh", "-c", script, "sh", sys.executable, python, str(folder), *map(str, secrets)]
    with sandbox.launch(command, view.View(readable=(folder,)), {"HOME": str(folder)}, user) as launch:
        try:
            done = subprocess.run(
                launch.command, capture_output=True, text=True, check=False, **launch.options
            )
        except PermissionError:
            raise BadInput(f"{who} has no access to Mutascope itself.") from None
    said = done.stdout.strip().rpartition("\n")[2]
    if said != "works":
        cause = f" ({headline(done.stderr)})" if done.stderr else ""
        raise BadInput(f"{who} {said or 'has no access to Mutascope itself'}{cause}.")


@dataclass(frozen=True)
class NodeConfig:
    engine: Engine
    name: str
    folder: NodeFolder
    python: str
    slots: list[NodeSlot]
    #: How many mutants a slot tests at once.
    lanes: int
    lease: float
    sandbox: Sandbox
    #: The variables that `--pass-env` names. Their values are masked in the tasks' output.
    passed: dict[str, str]

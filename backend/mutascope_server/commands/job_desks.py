"""Where `mutascope job` asks: the database, or a server. Both answer in the API's shapes."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from mutascope_server.commands.opening import database
from mutascope_server.secrecy import hide_own_variables

if TYPE_CHECKING:
    pass

Record = dict[str, Any]


class Desk(Protocol):
    def start(self, project: str, wish: Record) -> Record: ...

    def act(self, id: int, action: str) -> Record: ...

    def job(self, id: int) -> Record: ...

    def jobs(self, project: str) -> list[Record]: ...

    def log(self, id: int, after: int) -> list[Record]: ...


@contextlib.contextmanager
def open_desk(url: str | None) -> Iterator[Desk]:
    """Imports come late, so that `--help` is quick and a server needs no `server` extra to be asked."""
    hide_own_variables()
    if url:
        from mutascope_server.commands.job_remote import RemoteDesk

        yield RemoteDesk(url)
    else:
        with database() as engine:
            from mutascope_server.commands.job_local import LocalDesk

            yield LocalDesk(engine)

"""Does for a finished run what its first reader would otherwise wait for."""

from sqlalchemy.orm import Session

from mutascope_server.store import anchoring, comparing
from mutascope_server.store.tables import Run


def prepare(session: Session, run: Run) -> None:
    if run.complete:
        session.flush()
        anchoring.keep(session, anchoring.missing(session, run))
        comparing.keep_sketch(session, run)

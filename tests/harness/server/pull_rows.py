"""Pull requests and deliveries put straight into the database, in any state."""

import uuid
import zlib

from mutascope_server.db.base import now
from mutascope_server.db.database import writing
from mutascope_server.projects import store as project_store
from mutascope_server.pulls.tables import Delivery, PullRequest, Push

HEAD, EARLIER = "3f9c2ab1" * 5, "b07e55d4" * 5


def add_pull(engine, number, *pushes, project="demo", **fields):
    """Each push is a dict of its columns, the oldest first."""
    with writing(engine) as session:
        usual = {"head": HEAD, "branch": "work", "base_branch": "main", "state": "open", "is_fork": False}
        owner = project_store.named(session, project)
        session.add(pull := PullRequest(project_id=owner.id, number=number, touched=now(), **usual | fields))
        session.flush()
        usual = {"commit": pull.head, "base_branch": "main", "occasion": "pushed", "state": "done"}
        session.add_all(Push(pull_id=pull.id, created=now(), since=now(), **usual | each) for each in pushes)
    return number


def reviewed(review, **fields):
    return {"review": review.to_json(), "headline": review.headline, "passed": review.passed, **fields}


def add_delivery(engine, project="demo", payload=b"{}", **fields):
    with writing(engine) as session:
        usual = {"forge": "github", "key": str(uuid.uuid4()), "event": "pull_request", "state": "done"}
        delivery = Delivery(payload=zlib.compress(payload), received=now(), **usual | fields)
        delivery.project_id = project and project_store.named(session, project).id
        session.add(delivery)
    return delivery.id

"""The application in this process, with a project `demo` and its token."""

import json

from fastapi.testclient import TestClient
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mutascope.report.document import to_json
from mutascope.report.model import Report
from mutascope_server.auth import tokens
from mutascope_server.db.base import Base
from mutascope_server.db.database import writing
from mutascope_server.projects import store as project_store

PASSWORD = "correct horse"


def body(content):
    content = to_json(content) if isinstance(content, Report) else content
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def add_project(engine, name):
    with writing(engine) as session:
        return tokens.add_token(session, project_store.add_project(session, name), "test")


def row_counts(engine):
    with Session(engine) as session:
        tables = Base.metadata.tables
        return {name: session.scalar(select(func.count()).select_from(tables[name])) for name in tables}


def browser_for(app, **options):
    return TestClient(app, base_url="http://localhost", follow_redirects=False, **options)


def form_token(page):
    return page.text.partition('name="csrf" value="')[2].partition('"')[0]


def log_in(client, name, password=PASSWORD, **fields):
    token = form_token(client.get("/login", follow_redirects=True))
    return client.post("/login", data={"name": name, "password": password, "csrf": token, **fields})


class Api:
    def __init__(self, client, engine):
        self.client, self.engine, self.token = client, engine, add_project(engine, "demo")

    def upload(self, content, code=201, headers=None, **query):
        headers = bearer(self.token) | (headers or {})
        response = self.client.post(
            "/api/v1/projects/demo/runs", content=body(content), params=query, headers=headers
        )
        assert response.status_code == code, response.text
        return response.json()

    def get(self, route, /, code=200, **query):
        response = self.client.get(f"/api/v1{route}", params=query, headers=bearer(self.token))
        assert response.status_code == code, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

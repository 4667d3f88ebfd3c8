"""Passwords, sessions, and requests that come from other sites."""

import pytest
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from harness.reports import make_report
from harness.server.sites import PASSWORD, body, browser_for, form_token, log_in, row_counts
from mutascope_server.auth import accounts, csrf, logins
from mutascope_server.auth.tables import Login, LoginAttempt
from mutascope_server.db.base import Base, now
from mutascope_server.db.database import writing


@pytest.fixture
def client(api):
    with writing(api.engine) as session:
        accounts.add_account(session, "Admin", PASSWORD, is_admin=True)
    return api.client


def test_login_leads_back_and_logout_ends_the_session(client):
    assert (
        client.get("/projects/demo?page=2").headers["location"] == "/login?next=%2Fprojects%2Fdemo%3Fpage%3D2"
    )
    client.get("/login")
    before = client.cookies[csrf.COOKIE]
    answer = log_in(client, " ADMIN", next="/projects/demo")
    assert answer.headers["location"] == "/projects/demo" and client.cookies[csrf.COOKIE] != before
    assert "HttpOnly" in answer.headers["set-cookie"] and "SameSite=lax" in answer.headers["set-cookie"]
    stolen = {"Cookie": f"{csrf.COOKIE}={client.cookies[csrf.COOKIE]}"}
    client.post("/logout", data={"csrf": form_token(client.get("/"))})
    assert client.get("/api/v1/projects", headers=stolen).status_code == 401
    log_in(client, "admin")
    for target in ("//other.example", "/\\other.example", "https://other.example", "/\t/other.example"):
        assert client.get("/login", params={"next": target}).headers["location"] == "/"


def test_sessions_end_with_time_and_with_a_new_password(client, engine):
    for end in (
        lambda session: session.execute(update(Login).values(expires=now())),
        lambda session: accounts.set_password(session, accounts.account(session, "admin"), "another one"),
    ):
        log_in(client, "admin")
        assert client.get("/").status_code == 200
        with writing(engine) as session:
            end(session)
        assert client.get("/").status_code == 303


def test_no_secret_is_stored_as_it_is(api, client):
    log_in(client, PASSWORD, "typed into the wrong field")
    log_in(client, "admin")
    with Session(api.engine) as session:
        stored = str([session.execute(select(table)).all() for table in Base.metadata.tables.values()])
    assert "$argon2id$" in stored
    assert not [secret for secret in (PASSWORD, api.token, client.cookies[csrf.COOKIE]) if secret in stored]


def test_attempts_are_limited_without_locking_out_other_addresses(client, engine):
    codes = [log_in(client, "admin", "wrong").status_code for _ in range(logins.MAX_BY_PAIR)]
    refused = log_in(client, "admin")
    assert (set(codes), refused.status_code) == ({401}, 429) and int(refused.headers["retry-after"]) > 800
    assert log_in(browser_for(client.app, client=("127.0.0.2", 1)), "admin").status_code == 303
    with writing(engine) as session:
        session.execute(update(LoginAttempt).values(at=now() - logins.WINDOW))
    assert log_in(client, "admin").status_code == 303


@pytest.mark.parametrize("has_user", [True, False])
def test_posts_from_other_sites_change_nothing(api, request, has_user):
    client = api.client
    if has_user:
        log_in(request.getfixturevalue("client"), "admin")
    form = {"name": "new", "csrf": form_token(client.get("/projects/demo/settings"))}
    before = row_counts(api.engine)
    for fields, headers in [
        (form | {"csrf": ""}, {}),
        (form | {"csrf": "é" * 64}, {}),
        (form, {"Origin": "http://localhost:9"}),
        (form, {"Origin": "null"}),
        (form, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert client.post("/projects/demo/tokens", data=fields, headers=headers).status_code == 403
    upload = client.post("/api/v1/projects/demo/runs", content=body(make_report({"a.py": "x = 1"})))
    assert upload.status_code == (403 if has_user else 401) and row_counts(api.engine) == before
    assert client.post("/projects/demo/tokens", data=form, headers={"Origin": "http://localhost"}).is_redirect
    assert row_counts(api.engine)["token"] == before["token"] + 1

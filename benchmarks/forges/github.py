"""GitHub's REST API, as far as reviews use it."""

import functools
import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .github_checks import Checks
from .hooks import github_pull, github_repository
from .state import (
    APP_BOT,
    APP_ID,
    BOT,
    REPOSITORY_ID,
    Account,
    Comment,
    PullRequest,
    Refused,
    Reply,
    Request,
    Route,
    State,
    check_text,
    dispatch,
)

PREFIX = "/api/v3"
CLIENT_ID = "Iv23standin"


@functools.cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def private_key() -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return _key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


class GitHub:
    def __init__(self, state: State) -> None:
        self._state, self.checks = state, Checks(state)

    def answer(self, request: Request) -> Reply:
        state, path = self._state, request.path.removeprefix(PREFIX)
        if path == request.path:
            raise Refused(404, "Not Found")
        if not request.headers.get("user-agent"):
            raise Refused(403, "A request needs a User-Agent header", True)
        token = request.headers.get("authorization", "").partition(" ")[2]
        if re.fullmatch(r"/app(/.*)?|/(repos/[^/]+/[^/]+|repositories/\d+)/installation", path):
            _check_jwt(token)
            if path.startswith("/app"):
                routes: list[Route] = [
                    ("GET", "/app", lambda _: Reply(200, {"id": APP_ID, "slug": APP_BOT.login[:-5]})),
                    ("POST", r"/app/installations/(\d+)/access_tokens", self._mint),
                ]
                return dispatch(routes, request, path, "Not Found")
            account = APP_BOT
        else:
            account = self._account(token)
        if path == "/user":
            if account == APP_BOT:
                raise Refused(403, "Resource not accessible by integration")
            scopes = {} if state.scopes is None else {"X-OAuth-Scopes": ", ".join(state.scopes)}
            return Reply(200, account._asdict(), scopes)
        found = re.fullmatch(rf"/(?:repos/([^/]+/[^/]+)|repositories/{REPOSITORY_ID})(/.*)?", path)
        if found and found[1] in state.former_paths:
            query = urlencode(request.query, doseq=True)
            moved = f"{state.url}{PREFIX}/repositories/{REPOSITORY_ID}{found[2] or ''}?{query}".rstrip("?")
            return Reply(301 if request.method == "GET" else 307, {"message": "Moved"}, {"Location": moved})
        if not found or (found[1] or state.path).lower() != state.path.lower():
            raise Refused(404, "Not Found")
        self._check_permission(account, request.method, found[2] or "")
        return dispatch(self._routes(account), request, found[2] or "", "Not Found")

    def _routes(self, account: Account) -> list[Route]:
        state = self._state
        about = {**github_repository(state), "permissions": {"pull": True, "push": state.role >= 30}}
        return [
            ("GET", "", lambda _: Reply(200, about)),
            ("GET", "/installation", lambda _: Reply(200, {"id": state.installation})),
            ("GET", r"/pulls/(\d+)", lambda _, number: Reply(200, github_pull(state, self._pull(number)))),
            ("GET", r"/compare/(.+)\.\.\.(.+)", self._compare),
            ("GET", "/commits", self._commits),
            ("GET", r"/issues/(\d+)/comments", self._comments),
            ("POST", r"/issues/(\d+)/comments", functools.partial(self._add_comment, account)),
            ("PATCH", r"/issues/comments/(\d+)", self._edit_comment),
            *self.checks.routes(account),
        ]

    def _account(self, token: str) -> Account:
        if token == self._state.token:
            return BOT
        if self._state.grants.get(token, (0, False))[0] > time.time():
            return APP_BOT
        raise Refused(401, "Bad credentials")

    def _check_permission(self, account: Account, method: str, path: str) -> None:
        needs = {"check-runs": "checks", "issues": "pull_requests", "statuses": "statuses"}
        needed = needs.get(f"{path}/".split("/")[1], "")
        if account == APP_BOT and method != "GET" and self._state.permissions.get(needed) != "write":
            raise Refused(403, "Resource not accessible by integration")

    def _mint(self, request: Request, installation: str) -> Reply:
        state, asked = self._state, request.body or {}
        if int(installation) != state.installation:
            raise Refused(404, "Not Found")
        name = state.path.rpartition("/")[2]
        named = [*asked.get("repositories", []), *asked.get("repository_ids", [])]
        if any(one not in (name, REPOSITORY_ID) for one in named):
            raise Refused(422, "A repository does not exist or is not accessible to the installation")
        token, ends = f"ghs_{secrets.token_urlsafe(200)}", time.time() + state.token_seconds
        state.grants[token] = ends, bool(named)
        expires = f"{datetime.fromtimestamp(ends, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return Reply(201, {"token": token, "expires_at": expires, "permissions": state.permissions})

    def _pull(self, number: str) -> PullRequest:
        if int(number) not in self._state.pulls:
            raise Refused(404, "Not Found")
        return self._state.pulls[int(number)]

    def _compare(self, request: Request, base: str, head: str) -> Reply:
        one, other = self._state.commit(unquote(base)), self._state.commit(unquote(head))
        if not (one and other and (found := self._state.git("merge-base", one, other))):
            raise Refused(404, "Not Found")
        return Reply(200, {"base_commit": {"sha": one}, "merge_base_commit": {"sha": found}})

    def _commits(self, request: Request) -> Reply:
        if not (history := self._state.history(request.asked("sha", self._state.default_branch))):
            raise Refused(404, "Not Found")
        return self._state.page(request, [{"sha": commit} for commit in history], 30)

    def _comments(self, request: Request, number: str) -> Reply:
        pull = self._pull(number)
        listed = [_comment(comment) for comment in self._state.comments if comment.number == pull.number]
        return self._state.page(request, listed, 30)

    def _add_comment(self, account: Account, request: Request, number: str) -> Reply:
        body = check_text(request.body, "body", 65_536, 422, is_needed=True)
        self._state.comments.append(Comment(self._state.new_id(), self._pull(number).number, account, body))
        return Reply(201, _comment(self._state.comments[-1]))

    def _edit_comment(self, request: Request, wanted: str) -> Reply:
        """As on GitHub, write access is enough to edit anyone's comment."""
        for comment in self._state.comments:
            if comment.id == int(wanted):
                comment.body = check_text(request.body, "body", 65_536, 422, is_needed=True)
                return Reply(200, _comment(comment))
        raise Refused(404, "Not Found")


def _comment(comment: Comment) -> dict[str, Any]:
    return {"id": comment.id, "body": comment.body, "user": comment.author._asdict()}


def _check_jwt(token: str) -> None:
    try:
        claims = jwt.decode(token, _key().public_key(), ["RS256"], options={"require": ["iss", "iat", "exp"]})
    except (jwt.InvalidSignatureError, jwt.DecodeError):
        raise Refused(401, "A JSON web token could not be decoded") from None
    except jwt.InvalidTokenError as error:
        raise Refused(401, str(error), True) from None
    if claims["exp"] > time.time() + 600:
        raise Refused(401, "The expiration time is more than 10 minutes ahead", True)
    if str(claims["iss"]) not in (str(APP_ID), CLIENT_ID):
        raise Refused(401, "The issuer is not the App of this key")

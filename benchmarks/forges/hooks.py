"""The webhook requests that a stand-in sends."""

import base64
import hmac
import json
import time
import uuid
from typing import Any, NamedTuple

import httpx

from .state import APP_ID, AUTHOR, FORK_ID, MAINTAINER, REPOSITORY_ID, PullRequest, State

_GITLAB_ACTIONS = {"opened": "open", "reopened": "reopen", "closed": "close"}


class Hook(NamedTuple):
    headers: dict[str, str]
    body: bytes

    @property
    def forge(self) -> str:
        return "gitlab" if "X-Gitlab-Event" in self.headers else "github"

    def send(self, server_url: str) -> httpx.Response:
        url = f"{server_url.rstrip('/')}/webhooks/{self.forge}"
        # Loading certificates takes longer than the request, and plain HTTP has no use for them.
        verify = url.startswith("https:")
        return httpx.post(
            url, headers=self.headers, content=self.body, trust_env=False, timeout=10, verify=verify
        )


def signed(forge: str, secret: str, event: str, payload: dict[str, Any]) -> Hook:
    body, delivery = json.dumps(payload, ensure_ascii=False).encode(), str(uuid.uuid4())
    headers = {"Content-Type": "application/json"}
    if forge == "github":
        signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
        headers |= {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery, "X-Hub-Signature-256": signature}
        return Hook(headers, body)
    headers |= {
        "X-Gitlab-Event": event,
        "Idempotency-Key": delivery,
        "X-Gitlab-Event-UUID": str(uuid.uuid4()),
    }
    if not secret.startswith("whsec_"):
        return Hook({**headers, "X-Gitlab-Token": secret}, body)
    now = str(int(time.time()))
    digest = hmac.digest(base64.b64decode(secret[6:]), f"{delivery}.{now}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return Hook(
        {**headers, "webhook-id": delivery, "webhook-timestamp": now, "webhook-signature": signature}, body
    )


def github_repository(state: State, is_fork: bool = False) -> dict[str, Any]:
    path = f"{AUTHOR.login}/{state.path.rpartition('/')[2]}" if is_fork else state.path
    return {
        "id": FORK_ID if is_fork else REPOSITORY_ID,
        "full_name": path,
        "private": True,
        "fork": is_fork,
        "html_url": f"{state.url}/{path}",
        # The one URL that can be cloned, and so the one that a project is known by.
        "clone_url": f"{state.url}/{path}.git" if is_fork else str(state.repository),
        "ssh_url": f"git@127.0.0.1:{path}.git",
        "default_branch": state.default_branch,
    }


def github_pull(state: State, pull: PullRequest) -> dict[str, Any]:
    return {
        "number": pull.number,
        "state": "open" if pull.state == "open" else "closed",
        "merged": pull.state == "merged",
        "draft": pull.is_draft,
        "title": f"Change from {pull.branch}",
        "body": None,
        "user": AUTHOR._asdict(),
        "html_url": f"{state.url}/{state.path}/pull/{pull.number}",
        "updated_at": f"{pull.updated.isoformat()}Z",
        "head": {"ref": pull.branch, "sha": pull.head, "repo": github_repository(state, pull.is_fork)},
        "base": {"ref": pull.base, "sha": state.commit(pull.base), "repo": github_repository(state)},
    }


def github_pull_event(state: State, pull: PullRequest, action: str, earlier: str) -> dict[str, Any]:
    """`earlier` is the head before a push, or the base before an edit."""
    payload = {"action": action, "number": pull.number, "pull_request": github_pull(state, pull)}
    if action == "synchronize":
        payload |= {"before": earlier, "after": pull.head}
    if action == "edited":
        payload["changes"] = {"base": {"ref": {"from": earlier}, "sha": {"from": state.commit(earlier)}}}
    return payload


def github_rerun(commit: str, name: str | None) -> dict[str, Any]:
    subject = {"id": 1, "head_sha": commit, "app": {"id": APP_ID}, "pull_requests": []}
    part = {"check_run": {**subject, "name": name}} if name else {"check_suite": subject}
    return {"action": "rerequested", "sender": MAINTAINER._asdict(), **part}


def gitlab_project(state: State) -> dict[str, Any]:
    return {
        "id": REPOSITORY_ID,
        "path_with_namespace": state.path,
        "web_url": f"{state.url}/{state.path}",
        "git_http_url": str(state.repository),
        "git_ssh_url": f"git@127.0.0.1:{state.path}.git",
        "default_branch": state.default_branch,
    }


def gitlab_request(pull: PullRequest) -> dict[str, Any]:
    """Returns the fields of a merge request that both webhook events and the API have."""
    return {
        "iid": pull.number,
        "state": "opened" if pull.state == "open" else pull.state,
        "title": f"Change from {pull.branch}",
        "draft": pull.is_draft,
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "source_project_id": FORK_ID if pull.is_fork else REPOSITORY_ID,
        "target_project_id": REPOSITORY_ID,
    }


def gitlab_pull_event(state: State, pull: PullRequest, action: str, earlier: str) -> dict[str, Any]:
    attributes = gitlab_request(pull) | {
        "action": "merge" if pull.state == "merged" else _GITLAB_ACTIONS.get(action, "update"),
        "author_id": AUTHOR.id,
        "last_commit": {"id": pull.head},
        "updated_at": f"{pull.updated} UTC",
        "url": f"{state.url}/{state.path}/-/merge_requests/{pull.number}",
        **({"oldrev": earlier} if action == "synchronize" else {}),
    }
    changes = {
        "edited": {"target_branch": {"previous": earlier, "current": pull.base}},
        "ready_for_review": {"draft": {"previous": True, "current": False}},
    }
    return {
        "object_kind": "merge_request",
        "user": {"id": AUTHOR.id, "username": AUTHOR.login},
        "object_attributes": attributes,
        "changes": changes.get(action, {}),
    }

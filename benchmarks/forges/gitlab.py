"""GitLab's REST API, as far as reviews use it."""

import re
from typing import Any
from urllib.parse import unquote, urlencode

from .hooks import gitlab_project, gitlab_request
from .state import (
    AUTHOR,
    BOT,
    REPOSITORY_ID,
    Comment,
    PullRequest,
    Refused,
    Reply,
    Request,
    Route,
    Shown,
    State,
    check_choice,
    check_text,
    dispatch,
)

PREFIX = "/api/v4"
_NORMAL = {"running": "pending", "failed": "failure", "canceled": "cancelled"}
#: The forbidden transitions between states, each with GitLab's name for it.
_BARRED = {
    ("pending", "pending"): "enqueue",
    ("running", "pending"): "enqueue",
    ("running", "running"): "run",
    ("running", "skipped"): "skip",
}


class GitLab:
    def __init__(self, state: State) -> None:
        self._state = state

    def answer(self, request: Request) -> Reply:
        state, path = self._state, request.path.removeprefix(PREFIX)
        if path == request.path:
            raise Refused(404, "404 Not Found")
        token = (
            request.headers.get("private-token") or request.headers.get("authorization", "").partition(" ")[2]
        )
        if token != state.token:
            raise Refused(401, "401 Unauthorized")
        if request.method != "GET" and "api" not in (state.scopes or ["api"]):
            raise Refused(403, "insufficient_scope")
        if path == "/user":
            return Reply(200, {"id": BOT.id, "username": BOT.login})
        if path == "/personal_access_tokens/self" and state.scopes is not None:
            return Reply(200, {"scopes": state.scopes})
        found = re.fullmatch(r"/projects/([^/]+)(/.*)?", path)
        if found and unquote(found[1]) in state.former_paths:
            if request.method != "GET":
                raise Refused(405, "Non GET methods are not allowed for moved projects")
            moved = (
                f"{PREFIX}/projects/{REPOSITORY_ID}{found[2] or ''}?{urlencode(request.query, doseq=True)}"
            )
            return Reply(301, b"", {"Location": state.url + moved.rstrip("?")})
        if not found or unquote(found[1]).lower() not in (state.path.lower(), str(REPOSITORY_ID)):
            raise Refused(404, "404 Project Not Found")
        access = {"project_access": {"access_level": state.role}, "group_access": None}
        routes: list[Route] = [
            ("GET", "", lambda _: Reply(200, {**gitlab_project(state), "permissions": access})),
            ("GET", r"/merge_requests/(\d+)", self._request),
            ("GET", "/repository/merge_base", self._merge_base),
            ("GET", "/repository/commits", self._commits),
            ("GET", r"/repository/commits/(\w+)", self._commit),
            ("GET", r"/merge_requests/(\d+)/notes", self._notes),
            ("POST", r"/merge_requests/(\d+)/notes", self._add_note),
            ("PUT", r"/merge_requests/(\d+)/notes/(\d+)", self._edit_note),
            ("GET", r"/repository/commits/(\w+)/statuses", self._statuses),
            ("POST", r"/statuses/(\w+)", self._set_status),
        ]
        return dispatch(routes, request, found[2] or "", "404 Not Found")

    def shown(self, commit: str) -> list[Shown]:
        newest = {status["name"]: status for status in self._latest(commit)}
        return [
            Shown(
                name, _NORMAL.get(one["status"], one["status"]), one["description"], [], "", one["target_url"]
            )
            for name, one in newest.items()
        ]

    def blocking(self, number: int) -> list[str]:
        """The states that keep a merge request from being merged where pipelines must succeed."""
        pipeline = self._head_pipeline(self._pull(str(number)))
        statuses = self._latest(pipeline["sha"]) if pipeline else []
        inside = (one["status"] for one in statuses if pipeline and one["pipeline_id"] == pipeline["id"])
        return [status for status in inside if status not in ("success", "skipped")]

    def _head_pipeline(self, pull: PullRequest) -> dict[str, Any] | None:
        """Prefers the request's pipeline to its branch's. A merged-results pipeline outlasts a push."""
        prefix = f"refs/merge-requests/{pull.number}/"
        own = (one for one in reversed(self._state.pipelines) if one["ref"].startswith(prefix))
        found = next((one for one in own if one["sha"] == pull.head or one["ref"] != f"{prefix}head"), None)
        return found or (None if pull.is_fork else self._pipeline(pull.head, pull.branch))

    def _page(self, request: Request, entries: list[dict[str, Any]]) -> Reply:
        page = self._state.page(request, entries, 20)
        following = str(int(request.asked("page", "1")) + 1) if page.headers else ""
        return page._replace(headers={**(page.headers or {}), "X-Next-Page": following})

    def _pull(self, number: str) -> PullRequest:
        if int(number) not in self._state.pulls:
            raise Refused(404, "404 Not found")
        return self._state.pulls[int(number)]

    def _request(self, request: Request, number: str) -> Reply:
        state, pull = self._state, self._pull(number)
        more = {
            "sha": pull.head,
            "author": {"id": AUTHOR.id, "username": AUTHOR.login},
            "updated_at": f"{pull.updated.isoformat()}.250Z",
            "web_url": f"{state.url}/{state.path}/-/merge_requests/{number}",
            "head_pipeline": self._head_pipeline(pull),
        }
        return Reply(200, gitlab_request(pull) | more)

    def _merge_base(self, request: Request) -> Reply:
        commits = [self._state.commit(ref) or "" for ref in request.query.get("refs[]", [])]
        if len(commits) < 2 or not all(commits):
            raise Refused(400, "Could not find ref")
        if not (found := self._state.git("merge-base", *commits)):
            raise Refused(404, "404 Merge Base Not Found")
        return Reply(200, {"id": found})

    def _commits(self, request: Request) -> Reply:
        history = self._state.history(request.asked("ref_name", self._state.default_branch))
        return self._page(request, [{"id": commit} for commit in history])

    def _commit(self, request: Request, name: str) -> Reply:
        if not (commit := self._state.commit(name)):
            raise Refused(404, "404 Commit Not Found")
        return Reply(
            200, {"id": commit, "parent_ids": (self._state.git("rev-parse", f"{commit}^@") or "").split()}
        )

    def _notes(self, request: Request, number: str) -> Reply:
        pull = self._pull(number)
        notes = [_note(comment) for comment in self._state.comments if comment.number == pull.number]
        return self._page(request, notes if request.asked("sort") == "asc" else notes[::-1])

    def _add_note(self, request: Request, number: str) -> Reply:
        body = check_text(request.body, "body", 1_000_000, 400, is_needed=True).rstrip()
        self._state.comments.append(Comment(self._state.new_id(), self._pull(number).number, BOT, body))
        return Reply(201, _note(self._state.comments[-1]))

    def _edit_note(self, request: Request, number: str, wanted: str) -> Reply:
        for comment in self._state.comments:
            if (comment.number, comment.id) == (int(number), int(wanted)):
                if comment.author != BOT and self._state.role < 40:
                    raise Refused(403, "403 Forbidden")
                comment.body = check_text(request.body, "body", 1_000_000, 400, is_needed=True).rstrip()
                return Reply(200, _note(comment))
        raise Refused(404, "404 Not found")

    def _latest(self, commit: str) -> list[dict[str, Any]]:
        """Returns the commit's latest status for each pipeline and name."""
        statuses = (status for status in self._state.statuses if status["sha"] == commit)
        latest = {(status["pipeline_id"], status["name"]): status for status in statuses}
        return sorted(latest.values(), key=lambda status: status["id"])

    def _statuses(self, request: Request, commit: str) -> Reply:
        if not self._state.commit(commit):
            raise Refused(404, "404 Commit Not Found", True)
        return self._page(
            request, [one for one in self._latest(commit) if request.asked("name") in ("", one["name"])]
        )

    def _pipeline(self, commit: str, ref: str, wanted: int | None = None) -> dict[str, Any] | None:
        fitting = (
            one for one in reversed(self._state.pipelines) if (one["sha"], one["ref"]) == (commit, ref)
        )
        return next((one for one in fitting if wanted in (None, one["id"])), None)

    def _set_status(self, request: Request, commit: str) -> Reply:
        state, body = self._state, request.body
        wanted = check_choice(body, "state", "pending running success failed canceled skipped", 400)
        if wanted == "skipped" and not state.takes_skipped:
            raise Refused(400, "state does not have a valid value")
        name, ref, description, url = (
            check_text(body, key, 255, 400) for key in ("name", "ref", "description", "target_url")
        )
        if state.role < 30:
            raise Refused(403, "403 Forbidden")
        if state.commit(commit) != commit:
            raise Refused(404, "404 Commit Not Found", True)
        ref = (
            ref
            or (state.git("branch", "--format=%(refname:short)", "--contains", commit) or "").partition("\n")[
                0
            ]
        )
        if not ref:
            raise Refused(404, "404 References for commit Not Found", True)
        if not (pipeline := self._pipeline(commit, ref, body.get("pipeline_id"))):
            if "pipeline_id" in body:
                raise Refused(404, "404 Pipeline for pipeline_id, sha and ref Not Found", True)
            pipeline = state.start_pipeline(commit, ref)
        place = {"sha": commit, "ref": ref, "name": name or "default", "pipeline_id": pipeline["id"]}
        status = next((one for one in self._latest(commit) if place.items() <= one.items()), None)
        if not status or status["status"] not in ("pending", "running"):
            status = {
                "id": state.new_id(),
                **place,
                "status": "created",
                "description": "",
                "target_url": None,
            }
            state.statuses.append(status)
        if step := _BARRED.get((status["status"], wanted)):
            message = f"Cannot transition status via :{step} from :{status['status']}"
            raise Refused(400, message, is_violation=status["status"] != wanted)
        status["status"] = wanted
        status |= {key: text for key, text in (("description", description), ("target_url", url)) if text}
        return Reply(201, status)


def _note(comment: Comment) -> dict[str, Any]:
    author = {"id": comment.author.id, "username": comment.author.login}
    return {"id": comment.id, "body": comment.body, "author": author, "system": False}

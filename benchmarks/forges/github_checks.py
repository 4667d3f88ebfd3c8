"""GitHub's check runs and commit statuses."""

import functools
from typing import Any

from .state import (
    APP_BOT,
    APP_ID,
    Account,
    Refused,
    Reply,
    Request,
    Route,
    Shown,
    State,
    check_choice,
    check_text,
)

_CONCLUSIONS = "action_required cancelled failure neutral success skipped timed_out"


class Checks:
    def __init__(self, state: State) -> None:
        self._state = state

    def routes(self, account: Account) -> list[Route]:
        page = self._state.page
        return [
            (
                "GET",
                r"/commits/(\w+)/statuses",
                lambda request, sha: page(request, self._statuses(sha)[::-1], 30),
            ),
            ("POST", r"/statuses/(\w+)", self._add_status),
            ("GET", r"/commits/(\w+)/check-runs", self._list_runs),
            ("GET", r"/check-runs/(\d+)", lambda _, run: Reply(200, _described(self._run(run)))),
            (
                "GET",
                r"/check-runs/(\d+)/annotations",
                lambda request, run: page(request, self._run(run)["annotations"], 30),
            ),
            ("POST", "/check-runs", functools.partial(self._write_run, account)),
            ("PATCH", r"/check-runs/(\d+)", functools.partial(self._write_run, account)),
        ]

    def shown(self, commit: str) -> list[Shown]:
        newest = {
            status["context"]: Shown(
                status["context"], status["state"], status["description"], [], "", status["target_url"]
            )
            for status in self._state.statuses
            if status["sha"] == commit
        }
        for run in self._state.runs:
            if run["head_sha"] == commit:
                title, summary = run["output"].get("title", ""), run["output"].get("summary", "")
                state, url = run["conclusion"] or "pending", run.get("details_url")
                newest[run["name"]] = Shown(run["name"], state, title, list(run["annotations"]), summary, url)
        return list(newest.values())

    def _need_commit(self, commit: str) -> None:
        if self._state.commit(commit) != commit:
            raise Refused(422, f"No commit found for SHA: {commit}", True)

    def _statuses(self, commit: str) -> list[dict[str, Any]]:
        return [status for status in self._state.statuses if status["sha"] == commit]

    def _add_status(self, request: Request, commit: str) -> Reply:
        self._need_commit(commit)
        status: dict[str, Any] = {
            "id": self._state.new_id(),
            "sha": commit,
            "state": check_choice(request.body, "state", "error failure pending success", 422),
            "context": check_text(request.body, "context", 255, 422) or "default",
            "description": check_text(request.body, "description", 140, 422),
            "target_url": _url(request.body, "target_url"),
        }
        if max(status["description"], default="") > "\uffff":
            raise Refused(422, "description doesn't accept 4-byte Unicode", True)
        if sum(earlier["context"] == status["context"] for earlier in self._statuses(commit)) >= 1000:
            raise Refused(422, "This SHA and context has reached the maximum number of statuses", True)
        self._state.statuses.append(status)
        return Reply(201, status)

    def _run(self, wanted: str) -> dict[str, Any]:
        for run in self._state.runs:
            if run["id"] == int(wanted):
                return run
        raise Refused(404, "Not Found")

    def _list_runs(self, request: Request, commit: str) -> Reply:
        self._need_commit(commit)
        name = request.asked("check_name")
        runs = [run for run in self._state.runs if run["head_sha"] == commit and name in ("", run["name"])]
        if request.asked("filter") != "all":
            runs = list({run["name"]: run for run in runs}.values())
        page = self._state.page(request, [_described(run) for run in reversed(runs)], 30)
        return page._replace(body={"total_count": len(runs), "check_runs": page.body})

    def _write_run(self, account: Account, request: Request, wanted: str = "") -> Reply:
        if account != APP_BOT:
            raise Refused(403, "You must authenticate via a GitHub App", True)
        body = request.body
        check_text(body, "name", 255, 422, is_needed=not wanted)
        _url(body, "details_url")
        annotations = _annotations(body["output"]) if "output" in body else []
        if wanted:
            run = self._run(wanted)
            if run["app"]["id"] != APP_ID:
                raise Refused(403, "The check run is that of another App", True)
        else:
            self._need_commit(check_text(body, "head_sha", 64, 422, is_needed=True))
            run = {"id": self._state.new_id(), "head_sha": body["head_sha"], "app": {"id": APP_ID}}
            run |= {
                "status": "queued",
                "conclusion": None,
                "external_id": "",
                "output": {},
                "annotations": [],
            }
        status = (
            check_choice(body, "status", "queued in_progress completed", 422) if "status" in body else None
        )
        if status == "completed" or "conclusion" in body:
            run |= {"conclusion": check_choice(body, "conclusion", _CONCLUSIONS, 422), "status": "completed"}
        elif status and not run["conclusion"]:  # a completed check run cannot be reopened
            run["status"] = status
        run |= {name: body[name] for name in ("name", "external_id", "details_url") if name in body}
        if "output" in body:
            run["output"] = {name: body["output"][name] for name in ("title", "summary")}
        run["annotations"] += annotations
        if not wanted:
            self._state.runs.append(run)
        return Reply(200 if wanted else 201, _described(run))


def _described(run: dict[str, Any]) -> dict[str, Any]:
    described = {name: value for name, value in run.items() if name != "annotations"}
    return {**described, "output": {**run["output"], "annotations_count": len(run["annotations"])}}


def _url(body: Any, name: str) -> str | None:
    if (url := check_text(body, name, 2048, 422)) and not url.startswith(("http://", "https://")):
        raise Refused(422, f"{name} must use http(s) scheme", True)
    return url or None


def _annotations(output: Any) -> list[dict[str, Any]]:
    check_text(output, "title", 1024, 422, is_needed=True)
    if not isinstance(output.get("summary"), str):
        raise Refused(422, "summary is missing", True)
    for name in ("summary", "text"):
        if len(check_text(output, name, 65_535, 422).encode()) > 65_535:
            raise Refused(422, f"{name} exceeds a maximum bytesize of 65535", True)
    annotations: list[dict[str, Any]] = output.get("annotations", [])
    if len(annotations) > 50:
        raise Refused(422, f"No more than 50 annotations are allowed; {len(annotations)} were supplied", True)
    for annotation in annotations:
        check_text(annotation, "path", 4096, 422, is_needed=True)
        check_text(annotation, "title", 255, 422)
        check_choice(annotation, "annotation_level", "notice warning failure", 422)
        for name in ("message", "raw_details"):
            if len(check_text(annotation, name, 2**16, 422, is_needed=name == "message").encode()) > 2**16:
                raise Refused(422, f"{name} is larger than 64 KB", True)
        start, end = annotation.get("start_line"), annotation.get("end_line")
        if not (isinstance(start, int) and isinstance(end, int) and 1 <= start <= end):
            raise Refused(422, "An annotation needs start_line and end_line, in order", True)
        if start != end and {"start_column", "end_column"} & annotation.keys():
            raise Refused(422, "Only an annotation of one line may have columns", True)
    return annotations

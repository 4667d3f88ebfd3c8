"""A fake forge with one repository. Tests use it to act as its users, and to read comments and checks."""

from pathlib import Path
from typing import Any

from . import github, gitlab, hooks
from .hooks import Hook
from .serving import Service
from .state import APP_ID, AUTHOR, Comment, PullRequest, Shown, State


class StandIn(Service):
    """Its events give `str(repository)` as the URL to clone, and `url/path` as the page."""

    def __init__(self, forge: str, repository: Path, path: str = "team/lib", as_app: bool = False) -> None:
        if forge not in ("github", "gitlab") or (as_app and forge != "github"):
            raise ValueError("A stand-in is for github or gitlab, and only the first has Apps.")
        self.state, self.as_app = State(repository, path), as_app
        self._api = github.GitHub(self.state) if forge == "github" else gitlab.GitLab(self.state)
        super().__init__(forge, self._api.answer)
        self.state.url = self.url
        self._tips: dict[str, str] = {}

    @property
    def path(self) -> str:
        return self.state.path

    @property
    def variables(self) -> dict[str, str]:
        settings = {
            "WEBHOOK_SECRET": self.state.secret,
            "API_URL": self.url + (github.PREFIX if self.forge == "github" else gitlab.PREFIX),
            **(
                {"APP_ID": str(APP_ID), "APP_KEY": github.private_key()}
                if self.as_app
                else {"TOKEN": self.state.token}
            ),
        }
        return {f"MUTASCOPE_{self.forge.upper()}_{name}": value for name, value in settings.items()}

    def comments(self, number: int) -> list[str]:
        with self._lock:
            return [comment.body for comment in self.state.comments if comment.number == number]

    def checks(self, commit: str) -> list[Shown]:
        """Returns the commit's newest check of each name."""
        with self._lock:
            return (self._api.checks if isinstance(self._api, github.GitHub) else self._api).shown(commit)

    def add_comment(self, number: int, body: str) -> None:
        """Adds a comment by the pull request's author."""
        with self._lock:
            self.state.comments.append(Comment(self.state.new_id(), number, AUTHOR, body))

    def delete_comments(self, number: int) -> None:
        with self._lock:
            self.state.comments = [comment for comment in self.state.comments if comment.number != number]

    def expire_tokens(self) -> None:
        with self._lock:
            self.state.grants = {token: (0, narrowed) for token, (_, narrowed) in self.state.grants.items()}

    def rename(self, path: str) -> None:
        with self._lock:
            self.state.former_paths.append(self.state.path)
            self.state.path = path

    def open_pull(
        self, number: int, branch: str, base: str = "main", fork: bool = False, draft: bool = False
    ) -> Hook:
        """A fork is simulated by a branch of the same repository, which the caller may then delete."""
        with self._lock:
            pull = PullRequest(number, branch, base, self._tip(branch), fork, draft, self.state.tick())
            self.state.pulls[number] = pull
            return self._changed(number, "opened")

    def push(self, number: int) -> Hook:
        """Moves the pull request's head to its branch's tip, even if that is a force-push."""
        pull = self.state.pulls[number]
        return self._changed(number, "synchronize", pull.head, head=self._tip(pull.branch))

    def retarget(self, number: int, base: str) -> Hook:
        return self._changed(number, "edited", self.state.pulls[number].base, base=base)

    def ready(self, number: int) -> Hook:
        return self._changed(number, "ready_for_review", is_draft=False)

    def close(self, number: int, merged: bool = False) -> Hook:
        """Closes the pull request. Even with `merged`, no branch is changed."""
        return self._changed(number, "closed", state="merged" if merged else "closed")

    def reopen(self, number: int) -> Hook:
        return self._changed(number, "reopened", state="open")

    def push_branch(self, branch: str) -> Hook:
        commit = self._tip(branch)
        before, self._tips[branch] = self._tips.get(branch, "0" * len(commit)), commit
        payload = {"ref": f"refs/heads/{branch}", "before": before, "after": commit}
        if self.forge == "github":
            return self.hook("push", {**payload, "deleted": False})
        return self.hook("Push Hook", {"object_kind": "push", **payload, "checkout_sha": commit})

    def enqueue(self, number: int) -> tuple[str, Hook, Hook]:
        """Adds it to GitHub's merge queue. Returns the commit, and the `merge_group` and `push` events."""
        base = self.state.pulls[number].base
        parent, commit = self._tip(base), self._trial_merge(number)
        branch = f"gh-readonly-queue/{base}/pr-{number}-{parent}"
        self.state.git("update-ref", f"refs/heads/{branch}", commit)
        group = {"head_sha": commit, "head_ref": f"refs/heads/{branch}"}
        group |= {"base_sha": parent, "base_ref": f"refs/heads/{base}"}
        event = self.hook("merge_group", {"action": "checks_requested", "merge_group": group})
        return commit, event, self.push_branch(branch)

    def run_pipeline(self, number: int, kind: str = "merge") -> Hook:
        """Starts a GitLab pipeline for a merge request. `kind` is `head`, `merge` or `train`."""
        commit = self.state.pulls[number].head if kind == "head" else self._trial_merge(number)
        with self._lock:
            pipeline = self.state.start_pipeline(commit, f"refs/merge-requests/{number}/{kind}")
        attributes = {
            "id": pipeline["id"],
            "sha": commit,
            "source": "merge_request_event",
            "status": "pending",
        }
        attributes["variables"] = [{"key": "PASSWORD", "value": self.state.secret}]
        payload = {
            "object_kind": "pipeline",
            "object_attributes": attributes,
            "merge_request": {"iid": number},
        }
        return self.hook("Pipeline Hook", payload)

    def blocking(self, number: int) -> list[str]:
        assert isinstance(self._api, gitlab.GitLab)
        with self._lock:
            return self._api.blocking(number)

    def rerun(self, commit: str, name: str | None = None) -> Hook:
        """Returns the event that asks to rerun the named check run, or else the whole check suite."""
        if self.forge != "github":
            raise ValueError("Only GitHub has a button for that.")
        return self.hook("check_run" if name else "check_suite", hooks.github_rerun(commit, name))

    def hook(self, event: str, payload: dict[str, Any]) -> Hook:
        """Returns a signed webhook request for any event, with the repository added to its payload."""
        if self.forge == "gitlab":
            about: dict[str, Any] = {"project": hooks.gitlab_project(self.state)}
        else:
            about = {"repository": hooks.github_repository(self.state), "sender": AUTHOR._asdict()}
            about |= {"installation": {"id": self.state.installation}} if self.as_app else {}
        return hooks.signed(self.forge, self.state.secret, event, about | payload)

    def _tip(self, branch: str) -> str:
        if not (commit := self.state.commit(f"refs/heads/{branch}")):
            raise ValueError(f"{self.state.repository} has no branch {branch}.")
        return commit

    def _trial_merge(self, number: int) -> str:
        """Creates a merge commit that has the head's files. Each call gives a different commit."""
        pull, identity = (
            self.state.pulls[number],
            ("-c", "user.name=Forge", "-c", "user.email=forge@example.invalid"),
        )
        parents, message = ("-p", self._tip(pull.base), "-p", pull.head), f"Merge {self.state.new_id()}"
        commit = self.state.git(*identity, "commit-tree", *parents, "-m", message, f"{pull.head}^{{tree}}")
        assert commit
        return commit

    def _changed(self, number: int, action: str, earlier: str = "", **changes: object) -> Hook:
        with self._lock:
            pull = self.state.pulls[number]
            vars(pull).update(changes, updated=self.state.tick())
            folder = "pull" if self.forge == "github" else "merge-requests"
            self.state.git("update-ref", f"refs/{folder}/{number}/head", pull.head)
            if self.forge == "github":
                return self.hook("pull_request", hooks.github_pull_event(self.state, pull, action, earlier))
            return self.hook("Merge Request Hook", hooks.gitlab_pull_event(self.state, pull, action, earlier))

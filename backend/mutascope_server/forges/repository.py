"""What repositories on both forges do alike: keeping our one comment, and testing the connection."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .client import ForgeClient
from .credentials import variable
from .documents import Document
from .model import GITHUB, TITLES, ConnectionResult, ForgeError


class CommentThread(NamedTuple):
    """The comments of one pull request."""

    #: Lists the comments, oldest first.
    comments: Callable[[], Iterable[Document]]
    is_ours: Callable[[Document], bool]
    add: Callable[[str], Document]
    edit: Callable[[str, str], Document]

    def put(self, marker: str, body: str, known_id: str | None) -> str:
        if not marker or not body.startswith(marker):
            raise ValueError("A comment must start with its marker, or it is never found again.")
        # A 403 means that we wrote the comment under an earlier account, and can no longer edit it.
        if known_id and known_id.isdecimal() and self._edited(known_id, body, unless=(403, 404)):
            return known_id
        # Searching by marker also finds a comment that we posted although the response never arrived.
        for comment in self.comments():
            text = comment.get("body")
            if isinstance(text, str) and text.startswith(marker) and self.is_ours(comment):
                found = str(comment.id("id"))
                if text.rstrip() == body.rstrip() or self._edited(found, body, unless=(404,)):
                    return found
        return str(self.add(body).id("id"))

    def _edited(self, comment: str, body: str, unless: tuple[int, ...]) -> bool:
        try:
            self.edit(comment, body).id("id")
        except ForgeError as error:
            if error.is_refusal and error.status in unless:
                return False
            raise
        return True


def run_checks(
    api: ForgeClient, steps: Iterator[ConnectionResult], on_credentials: str, on_repository: str
) -> list[ConnectionResult]:
    found = [ConnectionResult("API", True, f"{api.url} answers.")]
    try:
        found.extend(steps)
    except ForgeError as error:
        subject = ("Credentials", "Repository", "Permissions")[min(len(found), 3) - 1]
        if error.retry_after is not None or (error.status or 0) >= 500:
            return [ConnectionResult("API", False, f"{error} Try again later.")]
        if len(found) == 1 and error.status not in (401, 403):
            ending = " That of an Enterprise Server ends in /api/v3." if api.forge == GITHUB else ""
            advice = f"Check that {variable(api.forge, 'API_URL')} is {TITLES[api.forge]}'s API.{ending}"
            return [ConnectionResult("API", False, f"{error} {advice}")]
        advice = on_credentials if len(found) == 1 else on_repository
        found.append(ConnectionResult(subject, False, f"{error} {advice}"))
    return found


def check_visible(repository: Document, field: str) -> ConnectionResult:
    name = repository.name(field)
    if repository.flag("archived"):
        return ConnectionResult(
            "Repository", False, f"{name} is archived, so it takes no comments. Unarchive it."
        )
    return ConnectionResult("Repository", True, f"{name} is visible.")

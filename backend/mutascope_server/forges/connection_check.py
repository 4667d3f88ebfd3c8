"""The connection test's code common to both forges. The test only reads, and stops at the first API error."""

from collections.abc import Iterator

from .client import ForgeClient
from .credentials import variable
from .documents import Document
from .model import GITHUB, TITLES, ConnectionResult, ForgeError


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
        found.append(
            ConnectionResult(
                subject, False, f"{error} {on_credentials if len(found) == 1 else on_repository}"
            )
        )
    return found


def check_visible(repository: Document, field: str) -> ConnectionResult:
    name = repository.name(field)
    if repository.flag("archived"):
        return ConnectionResult(
            "Repository", False, f"{name} is archived, so it takes no comments. Unarchive it."
        )
    return ConnectionResult("Repository", True, f"{name} is visible.")

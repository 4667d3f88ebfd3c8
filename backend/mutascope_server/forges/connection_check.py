"""The connection test: it only reads, and stops at the first step that fails."""

from collections.abc import Iterator

from .client import ForgeClient
from .credentials import APP_ID, APP_KEY, variable
from .documents import Document
from .github.app import Installation
from .model import GITHUB, TITLES, ConnectionResult, ForgeError

#: What an App needs, by the API's name: its label in the settings, and the access.
APP_PERMISSIONS = {
    "checks": ("Checks", "write"),
    "pull_requests": ("Pull requests", "write"),
    "contents": ("Contents", "read"),
}
_DEVELOPER = 30


def probe_github(api: ForgeClient, root: str, installation: Installation | None) -> list[ConnectionResult]:
    if installation:
        advice = f"Check that {APP_ID} and {APP_KEY} are of one App, and that this machine's clock is right."
        steps = _app(api, root, installation)
        return _follow(api, steps, advice, "Install the App on this repository, and check its name.")
    advice = "Give the token access to this repository, and check its name."
    return _follow(
        api, _github_token(api, root), "Make a new token: this one is wrong or has expired.", advice
    )


def probe_gitlab(api: ForgeClient, root: str) -> list[ConnectionResult]:
    advice = "Make the token's account a member of this project, and check its path."
    return _follow(api, _gitlab_token(api, root), "Make a new token with the scope api.", advice)


def _follow(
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


def _app(api: ForgeClient, root: str, installation: Installation) -> Iterator[ConnectionResult]:
    app = installation.app
    yield ConnectionResult(
        "Credentials", True, f"They are those of the App {app.api.call('GET', '/app').name('slug')}."
    )
    app.forget(root)  # a token keeps the permissions that it was made with
    yield _visible(api.call("GET", root), "full_name")
    granted = app.grant(root, installation.number).permissions
    for name, (label, access) in APP_PERMISSIONS.items():
        if granted.get(name) in (access, "write"):
            yield ConnectionResult(label, True, f"The App may {access}.")
        else:
            advice = f"Give the App {access} access to {label}, and accept that in its installation."
            yield ConnectionResult(label, False, advice)


def _github_token(api: ForgeClient, root: str) -> Iterator[ConnectionResult]:
    answer = api.ask("GET", "/user")
    yield ConnectionResult("Credentials", True, f"The token is that of {api.read(answer).name('login')}.")
    repository = api.call("GET", root)
    yield _visible(repository, "full_name")
    scopes = answer.headers.get("x-oauth-scopes")
    enough = {"repo"} if repository.flag("private") else {"repo", "public_repo"}
    if repository.get("permissions.push") is False:
        yield ConnectionResult(
            "Permissions", False, "Give the token's account write access, which statuses need."
        )
    elif scopes is None:
        needs = "write access to Pull requests and Commit statuses, and read access to Contents"
        yield ConnectionResult(
            "Permissions", None, f"GitHub does not tell those of this token. It needs {needs}."
        )
    elif enough & {scope.strip() for scope in scopes.split(",")}:
        yield ConnectionResult("Permissions", True, "The token may write comments and statuses.")
    else:
        yield ConnectionResult(
            "Permissions", False, f"Give the token the scope {' or '.join(sorted(enough))}."
        )


def _gitlab_token(api: ForgeClient, root: str) -> Iterator[ConnectionResult]:
    user = api.call("GET", "/user")
    yield ConnectionResult("Credentials", True, f"The token is that of {user.name('username')}.")
    project = api.call("GET", root)
    yield _visible(project, "path_with_namespace")
    names = (f"permissions.{way}_access.access_level" for way in ("project", "group"))
    levels = [project.number(name, least=0) for name in names if project.get(name) is not None]
    if user.flag("is_admin") or max(levels, default=0) >= _DEVELOPER:
        yield ConnectionResult("Role", True, "The account may write notes and statuses.")
    else:  # a role that comes through a shared group is not listed
        yield ConnectionResult(
            "Role", False if levels else None, "The account needs the role Developer or a higher one."
        )
    token = api.find("/personal_access_tokens/self", absent=(400, 401, 403, 404))
    if not token:
        yield ConnectionResult("Scope", None, "GitLab does not tell the scopes of this token. It needs api.")
    elif "api" in (scope.value for scope in token.entries("scopes")):
        yield ConnectionResult("Scope", True, "The token has the scope api.")
    else:
        yield ConnectionResult("Scope", False, "Make a token with the scope api: this one cannot write.")


def _visible(repository: Document, field: str) -> ConnectionResult:
    name = repository.name(field)
    if repository.flag("archived"):
        return ConnectionResult(
            "Repository", False, f"{name} is archived, so it takes no comments. Unarchive it."
        )
    return ConnectionResult("Repository", True, f"{name} is visible.")

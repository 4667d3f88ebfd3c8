"""Makes projects and changes their settings."""

import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from mutascope.errors import BadInput
from mutascope.review.gates import Gates
from mutascope.settings import checked
from mutascope.text import storable
from mutascope_server.auth.tables import TokenRow
from mutascope_server.db.database import lock
from mutascope_server.projects import credentials
from mutascope_server.projects.tables import Project
from mutascope_server.runs import queries
from mutascope_server.runs.store.save import ensure_project

MAX_TEXT = 1000
#: The most path segments that a repository may have on each forge. GitLab nests groups 20 deep.
_FORGE_DEPTHS = {"github": 2, "gitlab": 22}
#: A URL, the short form for SSH, or an absolute path.
_GIT_URL = re.compile(r"(?i:https?|ssh|git)://[^\s/]+(/.*)?|file://.+|[\w.@-]+:(?!//)\S+|/.*")
#: The base64 text with which an OpenSSH private key begins if it has no passphrase.
_OPEN_KEY = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"


def named(session: Session, name: str) -> Project:
    if found := queries.project(session, storable(name)):
        return found
    raise BadInput(f"There is no project {name}. `mutascope project list` shows them.")


def add_project(session: Session, name: str) -> Project:
    """Create a project, or take over the one of that name which `serve` made for local reports."""
    lock(session, "projects")
    known = queries.project(session, storable(name))
    if known and session.scalar(select(TokenRow.id).filter_by(project_id=known.id).limit(1)):
        raise BadInput(
            f"The project {name} exists. Its settings, or `mutascope token add`, give you another token."
        )
    alike = [each.name for each in queries.all_projects(session) if each.name.casefold() == name.casefold()]
    if alike and not known:
        raise BadInput(f"The project {alike[0]} exists. Names must differ in more than upper and lower case.")
    if not known and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise BadInput(
            "A project's name has up to 100 letters, digits and `_ . -`, and starts with a letter or digit."
        )
    return ensure_project(session, name)


def configure(
    project: Project,
    *,
    repo: str | None = None,
    default_branch: str | None = None,
    public: bool | None = None,
    gpu: str | None = None,
    time_limit: str | None = None,
    repo_token: str | None = None,
    deploy_key: str | None = None,
    forge: str | None = None,
    forge_repo: str | None = None,
    forge_token: str | None = None,
    gates: str | None = None,
    pull_jobs: bool | None = None,
    pull_fix: bool | None = None,
) -> None:
    """Change the project's settings. None keeps a setting, and "" clears it."""
    _check_for_git("Git URL", repo or "")
    if repo and repo.strip() and not _GIT_URL.fullmatch(repo.strip()):
        raise BadInput(
            "That is not a Git URL. Give one such as https://github.com/acme/mylib.git or "
            "git@github.com:acme/mylib.git, or the absolute path of a repository on the workers."
        )
    _check_for_git("branch", default_branch or "")
    if repo is not None:
        credentials.store_repo(project, repo.strip() or None)
    if default_branch is not None:
        project.default_branch = default_branch.strip() or None
    if public is not None:
        project.public = public

    if gpu is not None:
        project.gpu = checked("gpu", gpu, "The GPU policy") if gpu else None
    if time_limit is not None:
        project.time_limit = checked("max-time", time_limit, "The time limit") if time_limit else None
    if repo_token is not None:
        if not re.fullmatch(r"[!-~]*", repo_token.strip()):
            raise BadInput("A repository's token has no spaces. It may have the form USER:TOKEN.")
        credentials.store(project, "repo_token", repo_token.strip())
    if deploy_key is not None:
        credentials.store(project, "deploy_key", _private_key(deploy_key) if deploy_key else None)

    if forge is not None:
        forge = forge.strip().lower()
        if forge and forge not in _FORGE_DEPTHS:
            raise BadInput(f"The Git host must be {' or '.join(_FORGE_DEPTHS)}.")
        if forge and project.forge not in (None, forge):
            project.forge_token = None  # The old forge's token must not be sent to the new one.
        project.forge = forge or None
    if forge_repo is not None:
        project.forge_repo = forge_repo.strip() or None
    if project.forge_repo:
        _check_path(project.forge_repo, _FORGE_DEPTHS[project.forge or "gitlab"])
    if forge_token is not None:
        if not re.fullmatch(rf"[!-~]{{0,{MAX_TEXT}}}", forge_token.strip()):
            raise BadInput(f"An access token has no spaces, and at most {MAX_TEXT:,} characters.")
        credentials.store(project, "forge_token", forge_token.strip())
    if gates is not None:
        project.gates = str(Gates.parse(gates) or "")
    if pull_jobs is not None:
        project.pull_jobs = pull_jobs
    if pull_fix is not None:
        project.pull_fix = pull_fix


def _check_for_git(what: str, text: str) -> None:
    # git would take a leading `-` for an option, and `ext::` for a command to run.
    if len(text) > MAX_TEXT or not text.isprintable() or re.match(r"-|[\w+.-]*::", text.strip()):
        raise BadInput(f"That is not a {what} of at most {MAX_TEXT:,} characters.")
    # A password with a `/` cannot be told from the URL's path, so we could not hide it.
    if re.match(r"\s*https?://[^/@]*:[^/@]*/.*@", text):
        raise BadInput(
            "A password in a URL must have its `/` written as %2F. "
            "Better, store it with `mutascope project set --repo-token`."
        )


def _check_path(path: str, depth: int) -> None:
    """Check a repository's path, which becomes part of URLs that receive the forge's credentials."""
    names = path.split("/")
    is_plain = all(re.fullmatch(r"(?!\.$)[\w.-]+", name, re.ASCII) for name in names) and ".." not in path
    if len(path) > MAX_TEXT or not is_plain or not 2 <= len(names) <= depth or path.endswith(".git"):
        raise BadInput(
            "A repository's path is OWNER/NAME, or on GitLab also GROUP/SUBGROUP/NAME, "
            "without the host and `.git`."
        )


def _private_key(text: str) -> str:
    """Return a deploy key as ssh needs it, with a Unix line ending after every line."""
    lines = "\n".join(filter(None, map(str.strip, text.splitlines())))
    pattern = r"-----BEGIN ([A-Z ]*)PRIVATE KEY-----\n([ -~\n]+?)\n-----END \1PRIVATE KEY-----"
    found = re.search(pattern, lines)
    if not found:
        raise BadInput("A deploy key is the private one of the pair, which begins with -----BEGIN.")
    if "ENCRYPTED" in found[0] or (found[1] == "OPENSSH " and not found[2].startswith(_OPEN_KEY)):
        raise BadInput("A deploy key must have no passphrase, since a worker cannot ask for one.")
    return found[0] + "\n"


def with_stored_login(project: Project, url: str) -> str:
    """Put back the user and password that `shown_repo` hides, if `url` is on the same host as before."""
    old = re.match(r"(\w+://)([^/]*@)([^/]*/)", credentials.load_repo(project))
    return url.replace(old[1], old[1] + old[2], 1) if old and url.startswith(old[1] + old[3]) else url


def shown_repo(project: Project) -> str | None:
    """Return the repository's URL for display, without the user that an SSH URL may name."""
    return project.repo and re.sub(r"(?<=://)[^/]*@", "", project.repo)

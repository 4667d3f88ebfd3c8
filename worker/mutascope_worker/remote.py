"""A project's repository URL and credentials, and how they are passed to git."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from mutascope import git
from mutascope.masking import MASK, TextMasker
from mutascope.text import digest_of
from mutascope_server.pulls.links import host_and_path

_HTTP = re.compile(r"(https?://)(?:([^/]*)@)?(.*)", re.IGNORECASE | re.DOTALL)
#: GitHub and GitLab accept a token with any user name.
_ANY_USER = "x-access-token"
_HELPER = '!answer() { printf "username=%s\\npassword=%s\\n" "$REPO_USER" "$REPO_PASSWORD"; }; answer'
_CONFIGURATION = {
    "core.hooksPath": os.devnull,
    "core.autocrlf": "false",
    "core.fsmonitor": "false",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
}
_VARIABLES = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_TEMPLATE_DIR": "",
    "LC_ALL": "C",
}
#: The variables that git inherits. Others, such as GIT_DIR, could point it at the wrong repository.
_KEPT = re.compile(r"(?!GIT_|MUTASCOPE_|PG[A-Z])|GIT_(SSL_|SSH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH)")
_SSH_OPTIONS = (
    *("BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=accept-new", "LogLevel=ERROR"),
    *("ConnectTimeout=30", "ServerAliveInterval=30"),
)


@dataclass(frozen=True)
class Remote:
    given: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    deploy_key: str | None = field(default=None, repr=False)

    @property
    def url(self) -> str:
        """The URL without its login, since every user can read a process's arguments."""
        match = _HTTP.fullmatch(self.given)
        return match[1] + match[3] if match else self.given

    @property
    def name(self) -> str:
        """The folder name that `git clone` would choose. Some projects' tests rely on it."""
        last = re.split(r"[/:]", self.url.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
        return last if re.fullmatch(r"\w[\w.-]{0,99}", last, re.ASCII) else "project"

    @property
    def folder(self) -> Path | None:
        """The repository's path, if it is on this machine."""
        path = unquote(self.url.removeprefix("file://")) if self.url.startswith("file://") else self.url
        return Path(path) if path.startswith("/") else None

    def has_checkout(self, tree: Path, cloned_from: Collection[tuple[str, str]]) -> bool:
        """Whether this local folder lies in the repository, or in a clone of it. See `origins_of`."""
        is_inside = self.folder is not None and tree.resolve().is_relative_to(self.folder.resolve())
        return is_inside or host_and_path(self.url.lower()) in cloned_from

    def folder_name(self, project_id: int) -> str:
        """Name the project's folder by id and URL digest, since ids may be reused and URLs may change."""
        return f"{project_id}-{digest_of(self.url)[:12]}"

    @property
    def login(self) -> str:
        match = _HTTP.fullmatch(self.given)
        user, _, password = map(unquote, (match[2] or "" if match else "").partition(":"))
        if self.token:
            return self.token if ":" in self.token else f"{user or _ANY_USER}:{self.token}"
        return f"{user}:{password}" if user or password else ""

    def variables(self, private: Path) -> dict[str, str]:
        """Return git's environment. A deploy key is written into `private`, and `forget` removes it."""
        configuration = dict(_CONFIGURATION)
        found = {name: value for name, value in os.environ.items() if _KEPT.match(name)} | _VARIABLES
        if self.login and _HTTP.fullmatch(self.url):
            found["REPO_USER"], _, found["REPO_PASSWORD"] = self.login.partition(":")
            # Turn off the node's credential helpers, which would store the login. Give it only to this host.
            origin = "/".join(self.url.split("/")[:3])
            configuration |= {"credential.helper": "", f"credential.{origin}.helper": _HELPER}
        if self.deploy_key:
            (private / "key").touch(0o600)
            (private / "key").write_text(self.deploy_key)
            options = (*_SSH_OPTIONS, f'UserKnownHostsFile="{private / "known_hosts"}"')
            ssh = ["ssh", "-i", str(private / "key"), *(f"-o{each}" for each in options)]
            found["GIT_SSH_COMMAND"] = shlex.join(ssh)
        for number, (name, value) in enumerate(configuration.items()):
            found |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return found | {"GIT_CONFIG_COUNT": str(len(configuration))}

    def forget(self, private: Path) -> None:
        (private / "key").unlink(missing_ok=True)

    def redacted(self, text: str) -> str:
        """Mask the login in git's output, since a server may quote what it was sent."""
        text = TextMasker([self.login] if self.login else []).text(text)
        if self.login:  # That passes over very short secrets.
            user, _, password = self.login.partition(":")
            text = text.replace(password or user, MASK)
        return re.sub(r"(?<=://)[^/\s]*@", "", text)


def origins_of(tree: Path) -> set[tuple[str, str]]:
    """Return the host and path of each git remote of a local folder."""
    remotes = git.line(tree, "config", "--get-regexp", r"^remote\..*\.url$") or ""
    return {host_and_path(line.partition(" ")[2].lower()) for line in remotes.splitlines()}

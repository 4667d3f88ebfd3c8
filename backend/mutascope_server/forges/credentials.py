"""The server's settings for the forges."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import httpx
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from mutascope.errors import BadInput
from mutascope.text import read_text

from .model import FORGES, GITHUB, GITLAB

_PUBLIC_APIS = {GITHUB: "https://api.github.com", GITLAB: "https://gitlab.com/api/v4"}
_SETTINGS = ("WEBHOOK_SECRET", "API_URL", "TOKEN")
_KEY_LIMIT = 2**20
_HOST = re.compile(rb"[\w.:-]+")


def variable(forge: str, setting: str) -> str:
    return f"MUTASCOPE_{forge.upper()}_{setting}"


APP_ID, APP_KEY = variable(GITHUB, "APP_ID"), variable(GITHUB, "APP_KEY")
VARIABLES = (*(variable(forge, name) for forge in FORGES for name in _SETTINGS), APP_ID, APP_KEY)


def is_token(text: str) -> bool:
    """Return whether the text can be sent as a token in an HTTP header."""
    return bool(re.fullmatch(r"[!-~]{1,8000}", text))


@dataclass(frozen=True)
class ForgeSettings:
    api_url: str
    secret: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Credentials:
    by_forge: Mapping[str, ForgeSettings]
    github_app_id: str | None = None
    #: The private key as PEM text.
    github_app_key: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> Self:
        # A secret that was read from a file often ends in a newline.
        given = {name: environ.get(name, "").strip() or None for name in VARIABLES}
        for name in (variable(GITHUB, "TOKEN"), variable(GITLAB, "TOKEN")):
            if given[name] and not is_token(str(given[name])):
                raise BadInput(f"{name} holds a space or another character that no token has.")
        app, key = given[APP_ID], given[APP_KEY]
        if bool(app) != bool(key):
            raise BadInput(
                f"A GitHub App needs {APP_KEY if app else APP_ID} as well as {APP_ID if app else APP_KEY}."
            )
        if app and not re.fullmatch(r"[1-9][0-9]{0,17}|Iv[A-Za-z0-9.]{1,60}", app):
            raise BadInput(f"{APP_ID} should be the App ID or the Client ID from the App's settings page.")
        by_forge = {}
        for forge in FORGES:
            secret, url, token = (given[variable(forge, name)] for name in _SETTINGS)
            by_forge[forge] = ForgeSettings(_api_url(forge, url or _PUBLIC_APIS[forge]), secret, token)
        return cls(by_forge, app, key and _private_key(key))


def _api_url(forge: str, text: str) -> str:
    """Validate and normalise an API's URL. The error leaves out the URL, which may hold a password."""
    example = "https://github.example.org/api/v3" if forge == GITHUB else "https://gitlab.example.org/api/v4"
    try:
        url = httpx.URL(text)
        has_valid_port = 0 < (url.port or 1) < 2**16
        is_right = url.scheme in ("http", "https") and _HOST.fullmatch(url.raw_host) and has_valid_port
    except (httpx.InvalidURL, ValueError):
        is_right = False
    if not is_right or url.userinfo or re.search(r"[\s?#]", text):
        raise BadInput(
            f"{variable(forge, 'API_URL')} should be a URL like {example}, with no password or query."
        )
    text = str(url).rstrip("/")
    if forge == GITHUB:
        return _PUBLIC_APIS[GITHUB] if url.host == "github.com" else text
    return text if text.endswith("/api/v4") else f"{text.removesuffix('/api')}/api/v4"


@functools.lru_cache(maxsize=4)
def loaded_key(pem: str) -> RSAPrivateKey:
    """Parse a private key. The result is cached, since checking an RSA key is slow."""
    try:
        key = load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise BadInput(f"{APP_KEY} should be the App's whole private key: RSA, in PEM, with no passphrase.")
    return key


def _private_key(given: str) -> str:
    if "-----BEGIN" not in given:
        try:
            given = read_text(Path(given).expanduser(), _KEY_LIMIT)
        except (BadInput, ValueError, RuntimeError):  # Its message quotes the path, which may be a key.
            raise BadInput(f"{APP_KEY} is neither PEM text nor the path of a readable file.") from None
    # Settings files and forms turn the key's line breaks into `\n` or spaces, so restore them.
    found = re.search(r"(-----BEGIN [A-Z ]+-----)(.*?)(-----END [A-Z ]+-----)", given, re.DOTALL)
    lines = [found[1], *re.sub(r"\\[rn]", " ", found[2]).split(), found[3], ""] if found else []
    pem = "\n".join(lines)
    loaded_key(pem)
    return pem

"""Verifies that a webhook delivery comes from the forge."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Mapping

from .credentials import variable
from .model import GITHUB

#: The most by which a signed GitLab delivery's timestamp may differ from our clock.
TOLERANCE_SECONDS = 300
_SIGNING = "whsec_"


class Unsigned(Exception):
    """The signature or token is missing or wrong, or there is no secret to check it by."""


def header(headers: Mapping[str, str], name: str) -> str:
    return next((value.strip(" \t") for key, value in headers.items() if key.lower() == name.lower()), "")


def precheck(forge: str, headers: Mapping[str, str], secret: str | None) -> None:
    """Check the headers before the body is read, to reject early. The caller must still call `verify`."""
    _check(forge, headers, None, secret)


def verify(forge: str, headers: Mapping[str, str], body: bytes, secret: str | None) -> None:
    _check(forge, headers, body, secret)


def _check(forge: str, headers: Mapping[str, str], body: bytes | None, secret: str | None) -> None:
    if not secret:
        secret_variable = variable(forge, "WEBHOOK_SECRET")
        raise Unsigned(f"This server refuses these webhooks until {secret_variable} is set.")
    if forge == GITHUB:
        _check_github(headers, body, secret)
    elif secret.startswith(_SIGNING) and header(headers, "webhook-signature"):
        _check_signing_token(headers, body, secret)
    elif not (token := header(headers, "X-Gitlab-Token")):
        raise Unsigned("X-Gitlab-Token is missing. Give the webhook this server's secret as its token.")
    # The HTTP server decodes headers as Latin-1, so also compare the bytes as they were sent.
    elif not (_same(_bytes(token), _bytes(secret)) | _same(_bytes(token, "latin-1"), _bytes(secret))):
        raise Unsigned("X-Gitlab-Token is not this server's secret.")


def _check_github(headers: Mapping[str, str], body: bytes | None, secret: str) -> None:
    if not (given := header(headers, "X-Hub-Signature-256")):
        raise Unsigned("X-Hub-Signature-256 is missing. Give the webhook this server's secret.")
    if not re.fullmatch(r"sha256=[0-9a-fA-F]{64}", given):
        raise Unsigned("X-Hub-Signature-256 should be sha256= and 64 hex digits.")
    if body is not None and not _same(bytes.fromhex(given[7:]), hmac.digest(_bytes(secret), body, "sha256")):
        raise Unsigned("X-Hub-Signature-256 does not fit the body and this server's secret.")


def _check_signing_token(headers: Mapping[str, str], body: bytes | None, secret: str) -> None:
    delivery, sent = header(headers, "webhook-id"), header(headers, "webhook-timestamp")
    if not delivery or not re.fullmatch(r"[0-9]{1,12}", sent):
        raise Unsigned("webhook-signature needs webhook-id, and webhook-timestamp in seconds.")
    if abs(time.time() - int(sent)) > TOLERANCE_SECONDS:
        raise Unsigned(f"webhook-timestamp is more than {TOLERANCE_SECONDS} s from this server's clock.")
    try:
        key = base64.b64decode(secret.removeprefix(_SIGNING).rstrip("=") + "==")
    except ValueError:
        key = b""
    if not key:
        raise Unsigned("This server's signing token is cut short or is not Base64.")
    if body is None:
        return
    right = b"v1," + base64.b64encode(hmac.digest(key, _bytes(f"{delivery}.{sent}.") + body, "sha256"))
    # The header holds several signatures while a key is being rotated.
    if not sum(_same(_bytes(given), right) for given in header(headers, "webhook-signature").split()):
        raise Unsigned("webhook-signature does not fit the body and this server's signing token.")


def _bytes(text: str, encoding: str = "utf-8") -> bytes:
    try:
        return text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def _same(one: bytes, other: bytes) -> bool:
    """Compare in constant time. Hashing both sides first also hides the secret's length."""
    return hmac.compare_digest(hashlib.sha256(one).digest(), hashlib.sha256(other).digest())

"""Masks secrets in what tested code has printed or raised."""

import base64
import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

MASK = "***"
#: Matches the user and password of a URL, or of a proxy that is given without a scheme.
LOGIN = re.compile(r"(?<=://)[^/\s]*(?=@)|^[^/\s]+:[^/\s]+(?=@)")
#: Shorter secrets stay unmasked: they occur by chance, and the masks would give them away.
_SHORTEST_SECRET = 4
#: pytest truncates long text, so mask every substring of a secret that has this length.
_PIECE = 8
_SECRET_VARIABLE = re.compile(r"(TOKEN|PASS|PASSWD|PASSWORD|SECRET|KEY|CREDENTIALS?)(_|$)", re.IGNORECASE)


class TextMasker:
    def __init__(self, secrets: Iterable[str], values: Iterable[str] = ()) -> None:
        """Masks the secrets also in part and when they are encoded, and the values only as they are."""
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST_SECRET}
        pieces = {form[at : at + _PIECE] for form in forms for at in range(max(1, len(form) - _PIECE + 1))}
        self._by_length: dict[int, set[str]] = {}
        for text in (*pieces, *values):
            self._by_length.setdefault(len(text), set()).add(text)

    def text(self, text: str) -> str:
        spans = sorted(
            (start, start + length)
            for length, wanted in self._by_length.items()
            for start in range(len(text) - length + 1)
            if text[start : start + length] in wanted
        )
        parts, end = list[str](), 0
        for start, stop in spans:
            if start > end or not parts:
                parts += [text[end:start], MASK]
            end = max(end, stop)
        return "".join(parts) + text[end:]


def environment_secrets(variables: Mapping[str, str]) -> list[str]:
    """The logins in URLs, and the values of variables named like secrets that are no paths or short words."""
    logins = [login for value in variables.values() for login in LOGIN.findall(value) if ":" in login]
    named = [value for name, value in variables.items() if _SECRET_VARIABLE.search(name)]
    found = logins + [value for value in named if not os.path.exists(value)]
    return [each for each in found if len(each.partition(":")[2] or each) >= _PIECE]


def _forms(secret: str) -> set[str]:
    """Return the secret in plain, URL-encoded and Base64 form. A login's user name is not masked."""
    login = re.fullmatch(r"[\w.@%+-]+:(\S+)", secret)
    hidden = login[1] if login else secret.strip()
    encoded = base64.b64encode(unquote(secret).encode(errors="surrogateescape")).decode().rstrip("=")
    return {hidden, unquote(hidden), quote(hidden, safe="", errors="surrogateescape"), encoded}

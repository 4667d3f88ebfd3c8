"""Random keys for tokens and cookies. They are long enough for a fast hash without a secret."""

import hashlib
import secrets


def new_key() -> str:
    return secrets.token_hex(24)


def hashed(key: str, purpose: str = "stored") -> str:
    return hashlib.sha256(f"{purpose}:{key}".encode("utf-8", "backslashreplace")).hexdigest()

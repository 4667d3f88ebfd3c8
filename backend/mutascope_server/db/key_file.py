"""The keys that credentials are encrypted with. They are never in the database.

They are read at each use, so that a rotation needs no restart.
"""

import base64
import contextlib
import hashlib
import os
import secrets
import tempfile
from pathlib import Path

import psutil
from cryptography.fernet import Fernet, MultiFernet
from sqlalchemy import URL

from mutascope.errors import BadInput
from mutascope.text import decode, write_atomically
from mutascope_server import logs

KEYS_VARIABLE, FILE_VARIABLE = "MUTASCOPE_SECRET_KEY", "MUTASCOPE_KEY_FILE"
_SHORTEST_KEY = 32
#: A key file on one of these file systems would be lost with its container, or at the next reboot.
_TEMPORARY_FILE_SYSTEMS = ("overlay", "fuse.fuse-overlayfs", "tmpfs")


class KeyUnavailable(BadInput):
    """This process lacks the encryption key. Another server or worker may have it."""


def key_file(url: URL) -> Path | None:
    """Return the key file's path, or None if MUTASCOPE_SECRET_KEY is set or no default location is safe."""
    if os.environ.get(KEYS_VARIABLE):
        return None
    if named := os.environ.get(FILE_VARIABLE):
        return Path(named).absolute()
    if url.get_backend_name() == "sqlite":
        database = Path(str(url.database)).absolute()
        return database.with_name(f"{database.stem}-secret.key")
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return settings / "mutascope" / "secret.key" if _is_local(url) and _is_persistent(settings) else None


def encrypt(url: URL, text: str) -> str:
    """Encrypt a credential, and create the key file first if there is none."""
    path = key_file(url)
    if path and not os.path.lexists(path):
        _create(path)
    return cipher(url).encrypt(text.encode()).decode()


def cipher(url: URL) -> MultiFernet:
    """Return a cipher that encrypts with the first key and decrypts with any."""
    path = key_file(url)
    keys = (hashlib.sha256(key.encode(errors="surrogateescape")).digest() for key in _read(path))
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


def add_key(path: Path) -> None:
    """Put a new key first in the file. The old keys stay, since older backups need them."""
    try:
        owner, keys = path.stat(), [secrets.token_hex(32), *_read(path)]
        mask = os.umask(0o077)
        try:
            write_atomically(path, "".join(f"{key}\n" for key in keys).encode())
        finally:
            os.umask(mask)
        os.chown(path, owner.st_uid, owner.st_gid)
    except OSError as error:
        raise BadInput(f"Cannot change the key file {path}: {error.strerror}.") from None


def _read(path: Path | None) -> list[str]:
    place = f"The key file {path}" if path else KEYS_VARIABLE
    if not path and not os.environ.get(KEYS_VARIABLE):
        raise KeyUnavailable(
            f"Credentials are stored encrypted, which needs a key. Set {KEYS_VARIABLE} to the output of "
            "`openssl rand -hex 32`, the same for the server and all workers."
        )
    try:
        text = decode(path.read_bytes()) if path else os.environ[KEYS_VARIABLE]
    except OSError as error:
        raise KeyUnavailable(f"{place}, which credentials need, cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise KeyUnavailable(f"{place} is not text.") from None
    keys = text.replace(",", " ").split()
    if not keys or min(map(len, keys)) < _SHORTEST_KEY:
        raise KeyUnavailable(
            f"{place} must hold keys of at least {_SHORTEST_KEY} characters, and nothing else."
        )
    return keys


def _create(path: Path) -> None:
    """Create the key file atomically. If several processes try at once, they all end up with the same key."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(secrets.token_hex(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
                logs.event("key_file_made", path=path)
    except OSError as error:
        raise KeyUnavailable(f"Cannot make the key file {path}: {error.strerror}.") from None


def _is_local(url: URL) -> bool:
    host = url.host or str(url.query.get("host") or os.environ.get("PGHOST") or "/")
    return host.startswith("/") or host in ("localhost", "127.0.0.1", "::1")


def _is_persistent(folder: Path) -> bool:
    mounts = [each for each in psutil.disk_partitions(all=True) if folder.is_relative_to(each.mountpoint)]
    nearest = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    return nearest is not None and nearest.fstype not in _TEMPORARY_FILE_SYSTEMS

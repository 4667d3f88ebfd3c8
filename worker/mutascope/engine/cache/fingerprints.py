"""Fingerprints that show whether the machine, or a file outside the project, has changed."""

import contextlib
import hashlib
import os
import platform
import re
import stat
from collections.abc import Mapping
from pathlib import Path

_DRIVER = Path("/proc/driver/nvidia")
#: Paths are normalised in files up to `_TEXT_BYTES`. Files above `_HASHED_BYTES` are too slow to hash.
_TEXT_BYTES, _HASHED_BYTES = 2**20, 2**28
#: The lines of a RECORD file that depend on where the environment lies: scripts and editable links.
_PLACED = re.compile(rb"(?m)^(?:\.\./|__editable__|_editable|[^,\n]*(?:\.pth|direct_url\.json|\.pyc),).*\n?")


class Fingerprints:
    """Fingerprints for use on one machine, where a file's size and modification time are enough."""

    def name(self, text: str) -> str:
        """Normalise a path, or a text that contains paths."""
        return text

    def variables(self) -> Mapping[str, str]:
        return os.environ

    def file(self, path: str) -> object:
        """Return the file's fingerprint. Raises OSError and ValueError."""
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns

    def machine(self) -> object:
        return (
            processor(),
            _lines(_DRIVER / "version", r"^NVRM.*"),
            [_lines(card, r"^Model.*") for card in sorted(_DRIVER.glob("gpus/*/information"))],
            gpu_devices(),
        )


class PortableFingerprints(Fingerprints):
    """Fingerprints that are equal on like machines with the same files, whatever their paths and age."""

    def __init__(self, folders: Mapping[str, str], device: str) -> None:
        """`folders` maps this machine's folders to placeholders. `device` names the visible GPUs."""
        self._folders, self._device = sorted(folders.items(), key=lambda pair: -len(pair[0])), device
        self._known: dict[object, str] = {}

    def name(self, text: str) -> str:
        for folder, stand_in in self._folders:
            text = text.replace(folder, stand_in)
        return text

    def here(self, text: str) -> str:
        """Undoes `name`."""
        for folder, stand_in in self._folders:
            text = text.replace(stand_in, folder)
        return text

    def variables(self) -> Mapping[str, str]:
        named = {name: self.name(value) for name, value in os.environ.items()}
        return named | {"CUDA_VISIBLE_DEVICES": self._device}

    def file(self, path: str) -> object:
        status = os.stat(path)
        quick = status.st_size, status.st_mtime_ns
        if not stat.S_ISREG(status.st_mode) or status.st_size > _HASHED_BYTES:
            return quick
        key = path, quick
        if key not in self._known:
            with open(path, "rb") as file:
                if status.st_size > _TEXT_BYTES and not path.endswith("RECORD"):
                    found = hashlib.file_digest(file, "sha256")
                else:
                    data = _PLACED.sub(b"", file.read()) if path.endswith("-info/RECORD") else file.read()
                    found = hashlib.sha256(self.name(data.decode("latin-1")).encode())
            self._known[key] = found.hexdigest()
        return self._known[key]

    def machine(self) -> object:
        return processor(), self._device, _lines(_DRIVER / "version", r"^NVRM.*? \d+\.[\d.]+")


def gpu_devices() -> list[str]:
    return sorted(node.name for pattern in ("nvidia[0-9]*", "kfd") for node in Path("/dev").glob(pattern))


def processor() -> object:
    described = _lines(Path("/proc/cpuinfo"), r"^(?:model name|flags|Features|CPU part)\b.*")
    return platform.system(), platform.machine(), described


def _lines(path: Path, pattern: str) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(set(re.findall(pattern, path.read_text(errors="replace"), re.MULTILINE)))
    return []

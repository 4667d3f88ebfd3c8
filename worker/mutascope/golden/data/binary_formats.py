"""Reads `.npz` files, safetensors files, and `.pt` files that hold only weights."""

from __future__ import annotations

import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from ...text import headline
from .. import safetensors
from .structure import MAX_BINARY_BYTES, MAX_NESTING, DataError, located

_PICKLE = "it is a pickle, which can run code. Save the data as JSON, .npz, safetensors or a zipped .pt"
#: In older versions of torch, a crafted file can run code even with `weights_only`.
_SAFE_TORCH = (2, 6)


def is_binary(start: bytes) -> bool:
    is_pickle = bool(re.match(rb"\x80[\2-\5]", start))
    is_zip_or_array = start.startswith((b"PK\3\4", b"PK\5\6", b"\x93NUMPY"))
    return is_pickle or is_zip_or_array or safetensors.is_safetensors(start)


def read_binary(path: Path, start: bytes) -> Any:
    try:
        if safetensors.is_safetensors(start):
            return _nested(safetensors.loads(path.read_bytes()))
        if start.startswith(b"\x80"):
            raise DataError(_PICKLE)
        if not start.startswith(b"PK"):
            raise DataError("it is a single array. Save inputs and expected values with numpy.savez")
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > MAX_BINARY_BYTES:
                raise DataError(f"it unpacks to more than {MAX_BINARY_BYTES // 2**30} GiB")
            _check_nothing_hidden(archive)
            is_torch = any(name.endswith("data.pkl") for name in archive.namelist())
        return _torch(path) if is_torch else _npz(path)
    except ImportError as error:
        raise DataError(f"reading it needs {error.name}, which this interpreter lacks") from None
    except DataError:
        raise
    except Exception as error:  # each library raises its own errors for a damaged file
        raise DataError(f"it cannot be read: {headline(str(error))}") from None


def _check_nothing_hidden(archive: zipfile.ZipFile) -> None:
    """Reject a file that was saved to twice, because NumPy and torch would read only the later data."""
    if min((each.header_offset for each in archive.infolist()), default=0):
        raise DataError("it holds several archives in a row. Save all cases in one call")
    located([(name.removesuffix(".npy"), None) for name in archive.namelist()])


def _npz(path: Path) -> Any:
    import numpy

    with numpy.load(path, allow_pickle=False) as archive:
        try:
            return _nested({name: archive[name] for name in archive.files})
        except ValueError as error:
            if "allow_pickle" in str(error):
                raise DataError("it holds an array of objects, which is a pickle and can run code") from None
            raise


def _torch(path: Path) -> Any:
    import torch

    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _SAFE_TORCH:
        raise DataError("reading it safely needs torch 2.6 or newer. Save the data as safetensors")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        culprit = f", with {named[1]}" if named else ""
        raise DataError(f"it is a pickle that holds more than weights{culprit}, and could run code") from None


def _nested(flat: dict[str, Any]) -> Any:
    """Nest names such as `set/0/input` or `set.0.input`. If any name has a slash, dots do not split."""
    separator, top = "/" if any("/" in name for name in flat) else ".", dict[str, Any]()
    for name, array in flat.items():
        *folders, last = name.split(separator)
        if len(folders) > MAX_NESTING:
            raise DataError(f"it is nested more than {MAX_NESTING} deep")
        place = top
        for folder in folders:
            place = place.setdefault(folder, {}) if isinstance(place, dict) else place
        if not isinstance(place, dict) or last in place:
            raise DataError(f"the name {name[:60]!r} clashes with another")
        place[last] = array
    return _with_lists(top)


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    numbers = list(map(str, range(len(value))))
    if value and value.keys() == set(numbers):
        return [_with_lists(value[number]) for number in numbers]
    return {key: _with_lists(item) for key, item in value.items()}

"""A recorded value's files: JSON for its structure and small arrays, safetensors for large ones."""

from __future__ import annotations

import hashlib
import importlib
import json
import math
import re
from pathlib import Path
from typing import Any

from ..errors import BadInput
from ..text import write_atomically
from . import safetensors
from .data.files import text_of
from .dtypes import PARTS, as_float32, format_of
from .outcome import shortest_float32
from .values import NUMPY, OTHER_KEY, PYTHON, TORCH, Atom, Node, Numbers, Record, Series, freeze

FORMAT, MARK = 1, "mutascopeGolden"
#: An array with more elements goes to the safetensors file.
MAX_TEXT_ELEMENTS = 256
_WIDTH = 100
_NOUNS = {TORCH: "tensor", NUMPY: "array"}


def save(path: Path, value: Node) -> None:
    """The JSON comes last and names the other file by its hash, so a reader finds the old pair or the new."""
    arrays: dict[str, Any] = {}
    document: dict[str, Any] = {MARK: FORMAT, "value": _encode(value, arrays)}
    old = sidecars(path)
    if arrays:
        data = safetensors.dumps(arrays)
        document["arrays"] = hashlib.sha256(data).hexdigest()[:12]
        write_atomically(_sidecar(path, document["arrays"]), data)
    write_atomically(path, (_layout(document) + "\n").encode())
    for stale in old:
        if stale != _sidecar(path, document.get("arrays", "")):
            stale.unlink(missing_ok=True)


def _sidecar(path: Path, digest: str) -> Path:
    return path.with_name(f"{path.stem}.{digest}.safetensors")


def sidecars(path: Path) -> list[Path]:
    pattern = re.compile(re.escape(path.stem) + r"\.[0-9a-f]{12}\.safetensors")
    return [each for each in path.parent.glob(f"{path.stem}.*.safetensors") if pattern.fullmatch(each.name)]


def load(path: Path) -> Node:
    """Raises BadInput."""
    text = text_of(path)
    try:
        document = json.loads(text)
        if document[MARK] > FORMAT:
            raise BadInput(f"{path} was written by a newer Mutascope. Upgrade this one.")
        libraries: dict[str, str] = {}
        json.loads(text, object_hook=lambda entry: _note_library(entry, libraries))
        arrays = _arrays(path, document["arrays"], libraries) if "arrays" in document else {}
        return _decode(document["value"], arrays)
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}, line {error.lineno}: it is not JSON: {error.msg}.") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError, RuntimeError) as error:
        raise BadInput(f"{path} is not a readable golden ({type(error).__name__}: {error}).") from None


def _note_library(entry: dict[str, Any], libraries: dict[str, str]) -> None:
    if entry.get("$") in _NOUNS.values() and "stored" in entry:
        libraries[entry["stored"]] = TORCH if entry["$"] == "tensor" else NUMPY


def _arrays(path: Path, digest: str, libraries: dict[str, str]) -> dict[str, Any]:
    sidecar = _sidecar(path, digest)
    try:
        data = sidecar.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {sidecar}, which belongs to {path.name}: {error.strerror}.") from None
    if hashlib.sha256(data).hexdigest()[:12] != digest:
        raise BadInput(f"{sidecar} is damaged, or is a pointer of Git LFS.")
    return safetensors.loads(data, libraries)


def _encode(node: Node, arrays: dict[str, Any]) -> Any:
    if isinstance(node, Atom):
        return (
            node.text
            if node.kind == "str"
            else None
            if node.kind == "NoneType"
            else {"$": "other", "type": node.kind, "text": node.text}
        )
    if isinstance(node, Series):
        items = [_encode(item, arrays) for item in node.items]
        names = {"names": list(node.names)} if node.names else {}
        return items if node.kind == "list" else {"$": "series", "type": node.kind, **names, "items": items}
    if isinstance(node, Record):
        if node.kind == "dict" and not any(key == "$" or key.startswith(OTHER_KEY) for key in node.items):
            return {key: _encode(item, arrays) for key, item in node.items.items()}
        # Quotes tell the key "0" from the key 0.
        keyed = {
            key[1:] if key.startswith(OTHER_KEY) else f"'{key}'": _encode(item, arrays)
            for key, item in node.items.items()
        }
        return {"$": "record", "type": node.kind, "items": keyed}
    if node.library == PYTHON:
        return _nest([_tagged(number) for number in node.data], node.shape)
    entry: dict[str, Any] = {"$": _NOUNS[node.library], "dtype": node.dtype, "shape": list(node.shape)}
    if node.layout:
        parts = {"indices": node.data.indices(), "values": node.data.values()}
        return (
            entry
            | {"layout": node.layout}
            | {name: _encode(freeze(part), arrays) for name, part in parts.items()}
        )
    if node.size <= MAX_TEXT_ELEMENTS:
        return entry | {"values": _nest([_spelled(number, node.dtype) for number in node.flat()], node.shape)}
    data = node.data
    if node.dtype in PARTS:  # the format has no complex128
        data = importlib.import_module(node.library).stack([data.real, data.imag])
    name = str(len(arrays))
    arrays[name] = data
    return entry | {"stored": name}


def _nest(flat: list[Any], shape: tuple[int, ...]) -> Any:
    if len(shape) < 2 or not flat:
        return flat if shape else flat[0]
    step = len(flat) // shape[0]
    return [_nest(flat[start : start + step], shape[1:]) for start in range(0, len(flat), step)]


def _spelled(number: Any, dtype: str) -> Any:
    """JSON has no NaN, no infinities and no complex numbers."""
    if isinstance(number, complex):
        return repr(number).strip("()")
    if isinstance(number, float) and not math.isfinite(number):
        return repr(number)
    return shortest_float32(number) if _is_narrow(dtype) else number


def _is_narrow(dtype: str) -> bool:
    form = format_of(dtype)
    return dtype not in PARTS and form is not None and form.bits <= 24


def _tagged(number: Any) -> Any:
    spelled = _spelled(number, "")
    return {"$": "number", "text": spelled} if isinstance(spelled, str) else spelled


def _number(text: Any) -> Any:
    if not isinstance(text, (str, int, float)):
        raise TypeError(f"{text!r:.40} is not a number")
    return text if not isinstance(text, str) else complex(text) if "j" in text else float(text)


def _flatten(values: Any) -> list[Any]:
    return [number for item in values for number in _flatten(item)] if isinstance(values, list) else [values]


def _decode(entry: Any, arrays: dict[str, Any]) -> Node:
    if isinstance(entry, list):
        return freeze([_decode(item, arrays) if isinstance(item, (list, dict)) else item for item in entry])
    if not isinstance(entry, dict):
        return freeze(entry)
    if "$" not in entry:
        return Record("dict", {key: _decode(item, arrays) for key, item in entry.items()})
    kind = entry["$"]
    if kind == "number":
        return freeze(_number(entry["text"]))
    if kind == "other":
        return Atom(entry["type"], entry["text"])
    if kind == "series":
        return Series(
            entry["type"], [_decode(item, arrays) for item in entry["items"]], tuple(entry.get("names", ()))
        )
    if kind == "record":
        keys = (key[1:-1] if key.startswith("'") else OTHER_KEY + key for key in entry["items"])
        return Record(
            entry["type"], {key: _decode(item, arrays) for key, item in zip(keys, entry["items"].values())}
        )
    return _decode_numbers(entry, arrays)


def _decode_numbers(entry: dict[str, Any], arrays: dict[str, Any]) -> Numbers:
    library = {noun: library for library, noun in _NOUNS.items()}[entry["$"]]
    found = Numbers(None, entry["dtype"], tuple(entry["shape"]), library, entry.get("layout", ""))
    if found.layout:
        torch = importlib.import_module(TORCH)
        parts = (_decode_numbers(entry[name], arrays) for name in ("indices", "values"))
        indices, values = (
            torch.as_tensor(part.data, dtype=getattr(torch, part.dtype)).reshape(part.shape) for part in parts
        )
        found.data = torch.sparse_coo_tensor(indices, values, found.shape, check_invariants=True).coalesce()
    elif "stored" in entry:
        data = arrays[entry["stored"]]
        if found.dtype in PARTS:
            pairs = importlib.import_module(library).stack([data[0], data[1]], -1)
            data = pairs.view(getattr(importlib.import_module(library), found.dtype.replace("32", "64")))
        found.data = data.reshape(found.shape)
    else:
        numbers = map(_number, _flatten(entry["values"]))
        found.data = list(map(as_float32, numbers) if _is_narrow(found.dtype) else numbers)
        if len(found.data) != found.size:
            raise ValueError(f"{len(found.data)} values for the shape {list(found.shape)}")
    return found


def _layout(value: Any, indent: str = "") -> str:
    """One row of numbers a line, so that a diff shows what has moved."""
    is_flat = not isinstance(value, (dict, list)) or not value
    if is_flat or (indent and isinstance(value, dict) and len(json.dumps(value)) + len(indent) <= _WIDTH):
        return json.dumps(value)
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{json.dumps(key)}: {_layout(item, inner)}" for key, item in value.items()]
    elif any(isinstance(item, (dict, list)) for item in value):
        lines = [_layout(item, inner) for item in value]
    else:
        lines = [json.dumps(value[start : start + 8])[1:-1] for start in range(0, len(value), 8)]
        if len(lines) == 1:
            return f"[{lines[0]}]"
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"

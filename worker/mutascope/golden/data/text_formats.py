"""Reads JSON, JSON Lines, TOML and YAML."""

from __future__ import annotations

import hashlib
import json
import pickle
import re
from pathlib import Path
from typing import Any

from ...settings_file import toml
from ..dtypes import WrittenFloat
from .structure import MAX_NESTING, DataError, Located, located, merge

#: The engine leaves parsed YAML files here, because the tested interpreter may lack PyYAML.
PLAIN_FOLDER = Path(__file__).with_name("plain")
_BRACKETS = re.compile(r""""(?:[^"\\\n]|\\.)*"|#.*|[\[\]{}]|(?<![\w.])\d{309,}""")


def _line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _check_nesting(text: str) -> list[int]:
    """Limit the nesting, and return the line of each `{` in the order in which they are closed."""
    opened: list[int] = []
    closed, line, last = [], 1, 0
    for match in _BRACKETS.finditer(text):
        line, last = line + text.count("\n", last, match.start()), match.start()
        if match[0] in "[{":
            opened.append(line)
        elif match[0] in "]}" and opened:
            start = opened.pop()
            if match[0] == "}":
                closed.append(start)
        elif match[0].isdigit():
            raise DataError("the number is too large", line)
        if len(opened) > MAX_NESTING:
            raise DataError(f"it is nested more than {MAX_NESTING} deep", line)
    return closed


def _too_large(text: str, error: Exception) -> DataError:
    found = None
    if isinstance(error, OverflowError):
        found = re.search(re.escape(str(error).partition(" ")[0]), text)
    found = found or re.search(r"\d{400}", text)
    return DataError("the number is too large", found and _line_of(text, found.start()))


def read_json(text: str) -> Any:
    """Read one value, or several in a row as in JSON Lines."""
    lines = iter(_check_nesting(text))
    decoder = json.JSONDecoder(
        parse_float=WrittenFloat, object_pairs_hook=lambda pairs: located(pairs, next(lines, None))
    )
    values, end = [], 0
    while start := re.compile(r"\S").search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise DataError(f"it is not JSON: {error.msg.removesuffix(' at')}", error.lineno) from None
        except (OverflowError, ValueError) as error:
            raise _too_large(text, error) from None
        values.append(value)
    return values[0] if len(values) == 1 else values


def read_toml(text: str) -> Any:
    _check_nesting(text)
    try:
        return toml().loads(text, parse_float=WrittenFloat)
    except toml().TOMLDecodeError as error:
        line = re.search(r" \(at (?:line (\d+).*|end of document)\)", str(error))
        number = int(line[1]) if line and line[1] else _line_of(text, len(text.rstrip()))
        raise DataError(f"it is not TOML: {str(error)[: line.start() if line else None]}", number) from None
    except (OverflowError, ValueError) as error:
        raise _too_large(text, error) from None


class _PlainUnpickler(pickle.Unpickler):
    """Loads YAML that the engine has parsed. Our classes have another module name in this interpreter."""

    def find_class(self, module: str, name: str) -> Any:
        own = {each.__name__: each for each in (WrittenFloat, Located)}
        return own.get(name) or super().find_class(module, name)


def plain_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read_yaml(text: str) -> Any:
    plain = PLAIN_FOLDER / plain_name(text)
    if plain.exists():
        with plain.open("rb") as file:
            return _PlainUnpickler(file).load()
    try:
        import yaml
    except ImportError:
        raise DataError("reading YAML needs PyYAML. Install it, or run `mutascope golden`") from None
    _check_nesting(text)
    try:
        documents = [each for each in yaml.load_all(text, _loader(yaml)) if each is not None]
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        is_code = "determine a constructor" in problem
        message = "YAML tags that run code are not allowed" if is_code else f"it is not YAML: {problem}"
        raise DataError(message, mark and mark.line + 1) from None
    except RecursionError:
        widths = [len(line) - len(line.lstrip(" -")) for line in text.split("\n")]
        raise DataError("it is nested too deeply", widths.index(max(widths)) + 1) from None
    except (OverflowError, ValueError) as error:
        raise _too_large(text, error) from None
    return documents[0] if len(documents) == 1 else documents


def _loader(yaml: Any) -> Any:
    """Make a loader for YAML 1.2, where `1e-3` is a number, and `no`, `1:30` and dates are strings."""
    loader: Any = type("Loader", (yaml.SafeLoader,), {"yaml_implicit_resolvers": {}})
    for kind, pattern in {
        "null": r"~|null|Null|NULL|",
        "bool": r"true|True|TRUE|false|False|FALSE",
        "int": r"[-+]?[0-9][0-9_]*|0x[0-9a-fA-F]+",
        "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
        r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
        "merge": "<<",
    }.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"(?:{pattern})$"), None)

    def mapping(reader: Any, node: Any) -> Located:
        line, found, build = node.start_mark.line + 1, Located(), reader.construct_object
        # The merge key `<<` is held as Ellipsis, which no YAML key can be.
        pairs = [
            (... if key.value == "<<" else build(key, True), build(value, True)) for key, value in node.value
        ]
        own = located(pairs, line)
        merged = own.pop(..., [])
        for other in reversed(merged if isinstance(merged, list) else [merged]):
            if not isinstance(other, dict):
                raise DataError("`<<` takes mappings", line)
            merge(found, other, line)
        merge(found, own, line)
        found.line = line
        return found

    def guarded(construct: Any) -> Any:
        def call(reader: Any, node: Any) -> Any:
            try:
                return construct(reader, node)
            except OverflowError:
                raise DataError("the number is too large", node.start_mark.line + 1) from None
            except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
                raise DataError("the value does not fit its tag", node.start_mark.line + 1) from None

        return call

    for kind, construct in {
        "map": mapping,
        "float": lambda _, node: WrittenFloat(re.sub(r"\.(?=[iInN])", "", node.value)),
        "int": lambda _, node: int(node.value, 16 if "x" in node.value else 10),
    }.items():
        loader.add_constructor(f"tag:yaml.org,2002:{kind}", construct)
    loader.yaml_constructors = {tag: guarded(each) for tag, each in loader.yaml_constructors.items()}
    return loader

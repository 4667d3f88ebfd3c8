"""Finds the golden cases in a data file. A file may hold several named lists of them, called sets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import BadInput
from ...text import suggestion
from ..tolerances import ToleranceRule, read_rules
from ..values import Unsupported, freeze
from .files import read_file
from .structure import DataError, containers, is_case, is_expected, located

#: These keys of a case are not passed to the target.
_ID, _TOLERANCES = "_id", "_tolerances"


@dataclass(frozen=True)
class DataCase:
    #: The set's name and the case's label, such as `adascale_test_data[2]`.
    name: str
    line: int | None
    #: The target's arguments and the expected values.
    fields: dict[str, Any]
    rules: tuple[ToleranceRule, ...]


def read_cases(path: Path, chosen: str | None) -> list[DataCase]:
    """Return the cases of the chosen set, or of the file's only set. Raises BadInput."""
    try:
        sets = _sets(read_file(path), path.stem)
    except DataError as fault:
        raise fault.within(path) from None
    if not sets:
        raise BadInput(
            f"{path} has no list of cases. A case is a mapping with a key `expected` or `expected_NAME`."
        )
    if chosen is None and len(sets) > 1:
        raise BadInput(
            f"{path} has several sets: {', '.join(sets)}. Name one with `mutascope golden --set`, "
            "or `set` in the settings."
        )
    name = next(iter(sets)) if chosen is None else chosen
    if name not in sets:
        raise BadInput(f"{path} has no set {name!r}. {suggestion(name, sets)}")
    cases: dict[str, DataCase] = {}
    for label, fields in sets[name].items():
        try:
            case = _case(name, label, fields)
            if cases.setdefault(case.name, case) is not case:
                raise DataError(f"there are two cases {case.name}", case.line)
        except DataError as fault:
            raise fault.within(path) from None
    return list(cases.values())


def _members(value: Any) -> dict[Any, Any] | None:
    """Return the cases by label if the value is a list or a mapping of cases, and otherwise None."""
    found = dict(enumerate(value)) if isinstance(value, (list, tuple)) else value
    return dict(found) if isinstance(found, Mapping) and any(map(is_case, found.values())) else None


def _sets(content: Any, stem: str) -> dict[str, dict[Any, Any]]:
    pairs = content.items() if isinstance(content, Mapping) else ()
    public = located([(str(name), value) for name, value in pairs if not str(name).startswith("_")])
    candidates = {name: _members(value) for name, value in public.items() if not is_case(value)}
    named = {name: members for name, members in candidates.items() if members}
    if not named:
        members = {0: content} if is_case(content) else _members(public or content)
        return {stem: members} if members else {}
    # Other values that look like cases become sets too, so that no case is skipped unnoticed.
    cases = [case for members in named.values() for case in members.values() if isinstance(case, Mapping)]
    keys = {key for case in cases for key in case}
    used = set(map(id, containers(cases, set())))
    for name, value in public.items():
        if name in named or id(value) in used:
            continue
        items = value if isinstance(value, (list, tuple)) else []
        if any(isinstance(each, Mapping) and keys & each.keys() for each in items):
            named[name] = dict(enumerate(items))
        elif nested := list(filter(is_case, containers([value], used))):
            named[name] = dict(enumerate(nested))
    # Top-level keys that match a case's keys are probably a case whose `[[set]]` header or list is missing.
    loose = {name: value for name, value in public.items() if name not in named}
    alike = [case for case in cases if is_case(case) and case.keys() <= loose.keys()]
    if alike and not any(all(case[key] is loose[key] for key in case) for case in alike):
        raise DataError("a case is at the top level, outside the sets of cases. Move it into a set")
    return named


def _case(name: str, label: Any, fields: Any) -> DataCase:
    line = getattr(fields, "line", None)
    if not is_case(fields):
        raise DataError(
            f"{name}[{label}] has no key `expected` or `expected_NAME`, so it would check nothing", line
        )
    if odd := [key for key in fields if not isinstance(key, str)]:
        raise DataError(f"{name}[{label}] has the key {odd[0]!r:.60}, which cannot name an argument", line)
    try:
        rules = read_rules(tolerances=fields.get(_TOLERANCES, ()))
        for key in filter(is_expected, fields):
            freeze(fields[key], key)
    except (BadInput, Unsupported) as error:
        raise DataError(str(error), line) from None
    rest = {key: value for key, value in fields.items() if key not in (_ID, _TOLERANCES)}
    return DataCase(f"{name}[{fields.get(_ID, label)}]", line, rest, rules)

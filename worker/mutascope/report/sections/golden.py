"""A report's golden cases, and how they have changed. The entries may come from anyone's upload."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

#: Suite, case and device.
Key = tuple[str, str, str]
CHANGES = ("regressed", "drifted", "new", "fixed", "removed", "unchanged")
#: A case has drifted if it uses this share of its tolerance, and so many times what it did.
_NEAR, _GROWTH = 0.25, 2.0


def text_of(entry: Mapping[str, Any], name: str) -> str:
    value = entry.get(name)
    return str(value) if isinstance(value, str | int | float) else ""


def share_of(value: Any) -> float | None:
    """A number from 0 up, where JSON spells the infinite one out."""
    if value == "Infinity":
        return math.inf
    return float(min(value, 1e300)) if type(value) in (int, float) and value >= 0 else None


class GoldenCase(NamedTuple):
    key: Key
    status: str
    #: The largest share of its tolerance.
    used: float | None
    entry: Mapping[str, Any]

    @property
    def message(self) -> str:
        return text_of(self.entry, "message")

    @property
    def title(self) -> str:
        suite, case, device = self.key
        return f"{suite}: " * bool(suite) + case + f" on {device}" * (device not in ("", "cpu"))


def cases_of(entries: Iterable[Mapping[str, Any]]) -> list[GoldenCase]:
    return [
        GoldenCase(
            (text_of(each, "suite"), text_of(each, "case"), text_of(each, "device")),
            text_of(each, "status"),
            share_of(each.get("used")),
            each,
        )
        for each in entries
    ]


def merge_cases(entries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Where shards ran the same case, a failure is kept, and a skip only if none of them ran it.

    Cases that name no suite, as another program's may, cannot be told apart and are all kept.
    """
    kept: dict[Key, Any] = {}
    others: list[Any] = []
    order = ("skipped", "passed", "warned", "failed")
    for case in cases_of(entries):
        if "suite" not in case.entry:
            others.append(case.entry)
        elif case.key not in kept or order.index(case.status) >= order.index(kept[case.key]["status"]):
            kept[case.key] = case.entry
    return [*kept.values(), *others]


class CaseChange(NamedTuple):
    #: One of CHANGES.
    change: str
    base: GoldenCase | None
    head: GoldenCase | None

    @property
    def case(self) -> GoldenCase:
        found = self.head or self.base
        assert found
        return found


def compare_cases(base: Sequence[Mapping[str, Any]], head: Sequence[Mapping[str, Any]]) -> list[CaseChange]:
    """The gravest first. A skipped case says nothing, and neither does a suite that the head did not run."""
    olds, news = ({case.key: case for case in cases_of(entries)} for entries in (base, head))
    suites = {suite for suite, _, _ in news}
    found = [
        CaseChange(_change(olds.get(key), new), olds.get(key), new)
        for key, new in news.items()
        if new.status != "skipped"
    ]
    found += [
        CaseChange("removed", old, None) for key, old in olds.items() if key not in news and key[0] in suites
    ]
    return sorted(found, key=lambda each: CHANGES.index(each.change))


def _change(old: GoldenCase | None, new: GoldenCase) -> str:
    if old is None or old.status == "skipped":
        return "new"
    if (old.status == "failed") != (new.status == "failed"):
        return "regressed" if new.status == "failed" else "fixed"
    has_grown = new.used is not None and old.used is not None and new.used >= max(_NEAR, _GROWTH * old.used)
    is_worse = has_grown or (old.status, new.status) == ("passed", "warned")
    return "drifted" if is_worse and new.status != "failed" else "unchanged"

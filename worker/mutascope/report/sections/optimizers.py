"""A report's optimizers and their kin, and how their checks have changed. They may come from any upload."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mutascope.report.sections.golden import text_of

#: Target, suite and device.
Key = tuple[str, str, str]
#: The statuses, gravest first, with a waived failure told from a check that did not run.
RESULTS = ("failed", "warned", "waived", "passed", "skipped")
CHANGES = ("regressed", "warned", "waived", "new", "fixed", "removed", "unchanged")


class OptimizerCheck(NamedTuple):
    name: str
    #: One of RESULTS.
    result: str
    entry: Mapping[str, Any]

    @property
    def gravity(self) -> int:
        """Sorts the gravest first."""
        return RESULTS.index(self.result)

    @property
    def is_flaw(self) -> bool:
        return self.result not in ("passed", "skipped")

    def text(self, field: str) -> str:
        """Such as `about`, `message`, `effect`, `script` or `waived`. Empty if it has none."""
        return text_of(self.entry, field)


class OptimizerTarget(NamedTuple):
    #: Its place in the report's list.
    number: int
    key: Key
    #: `optimizer`, `scheduler`, `scaler` or `averager`, in our own reports.
    kind: str
    checks: list[OptimizerCheck]

    @property
    def name(self) -> str:
        return self.key[0] or "optimizer"

    @property
    def qualifier(self) -> str:
        """What tells it from others of its name."""
        _, suite, device = self.key
        return f" in {suite}" * bool(suite) + f" on {device}" * (device not in ("", "cpu"))

    @property
    def title(self) -> str:
        return self.name + self.qualifier


def targets_of(entries: Iterable[Mapping[str, Any]]) -> list[OptimizerTarget]:
    return [
        OptimizerTarget(
            number, key_of(each), text_of(each, "kind") or "optimizer", list(map(_check, _checks(each)))
        )
        for number, each in enumerate(entries)
    ]


def count_results(targets: Iterable[OptimizerTarget]) -> Counter[str]:
    return Counter(check.result for target in targets for check in target.checks)


def key_of(entry: Mapping[str, Any]) -> Key:
    return text_of(entry, "target"), text_of(entry, "suite"), text_of(entry, "device")


def _checks(entry: Mapping[str, Any]) -> list[dict[str, Any]]:
    found = entry.get("checks")
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _check(entry: Mapping[str, Any]) -> OptimizerCheck:
    result = text_of(entry, "status")
    if result == "skipped" and entry.get("waived") and text_of(entry, "waived"):
        result = "waived"
    return OptimizerCheck(text_of(entry, "name"), result if result in RESULTS else "skipped", entry)


def merge_targets(entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """One entry for each key. Of a check's results a failure stands, and a skip only if nobody ran it."""
    fields: dict[Key, dict[str, Any]] = {}
    checks: dict[Key, dict[str, OptimizerCheck]] = {}
    for entry in entries:
        key = key_of(entry)
        fields.setdefault(key, {}).update(entry)
        kept = checks.setdefault(key, {})
        for check in map(_check, _checks(entry)):
            if check.gravity <= kept.get(check.name, check).gravity:
                kept[check.name] = check
    return [fields[key] | {"checks": [each.entry for each in checks[key].values()]} for key in fields]


class CheckChange(NamedTuple):
    #: One of CHANGES.
    change: str
    #: The head's, unless it has none.
    target: OptimizerTarget
    base: OptimizerCheck | None
    head: OptimizerCheck | None

    @property
    def check(self) -> OptimizerCheck:
        found = self.head or self.base
        assert found
        return found


def compare_checks(base: Sequence[Mapping[str, Any]], head: Sequence[Mapping[str, Any]]) -> list[CheckChange]:
    """The gravest first. A skip says nothing, nor does a suite, device or lone target that did not run."""
    olds, news = _by_name(base), _by_name(head)
    found = []
    for place, (target, new) in news.items():
        old = olds[place][1] if place in olds else None
        if new.result != "skipped":
            found.append(CheckChange(_change(old, new), target, old, new))
    ran = {_group(key) for key, _ in news}
    found += [
        CheckChange("removed", target, old, None)
        for place, (target, old) in olds.items()
        if place not in news and _group(target.key) in ran and old.result != "skipped"
    ]
    return sorted(found, key=lambda each: (CHANGES.index(each.change), each.check.gravity))


def _by_name(
    entries: Sequence[Mapping[str, Any]],
) -> dict[tuple[Key, str], tuple[OptimizerTarget, OptimizerCheck]]:
    """Where an upload repeats a check, the gravest counts."""
    found: dict[tuple[Key, str], tuple[OptimizerTarget, OptimizerCheck]] = {}
    for target in targets_of(entries):
        for check in target.checks:
            place = target.key, check.name
            if place not in found or check.gravity < found[place][1].gravity:
                found[place] = target, check
    return found


def _group(key: Key) -> Key:
    """What runs together: a suite on a device, or a target that was named on the command line."""
    name, suite, device = key
    return "" if suite else name, suite, device


def _change(old: OptimizerCheck | None, new: OptimizerCheck) -> str:
    if old is None or old.result == "skipped":
        return "new"
    if old.result == new.result:
        return "unchanged"
    if new.result == "failed":
        return "regressed"
    if new.result == "waived":
        return "waived"
    return "warned" if old.result == "passed" else "fixed"

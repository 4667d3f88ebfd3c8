"""The results of optimizer checks in a report, and how they differ between two runs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from mutascope.report.sections.records import JsonRecord, as_finite, as_flag, as_list, as_text, field

#: Target, suite and device.
Key = tuple[str, str, str]
#: The results, worst first. A waived check has the status `skipped` in JSON, but is a result of its own here.
RESULTS = ("failed", "warned", "waived", "passed", "skipped")
CHANGES = ("regressed", "warned", "waived", "new", "fixed", "removed", "unchanged")


class OptimizerState(JsonRecord):
    """One tensor or number that an optimizer keeps."""

    scope: str = field(as_text)
    name: str = field(as_text)
    shape: list[int] | None = field(
        lambda value: as_list(value, int, 64) if isinstance(value, list) else None
    )
    dtype: str = field(as_text)
    device: str = field(as_text)
    #: Its size in bytes for each element of the parameter.
    size: float | None = field(as_finite, key="bytes")


class CheckCurve(JsonRecord):
    label: str = field(as_text)
    points: list[list[object]] = field(as_list, kind=list, most=400)


class CheckPlot(JsonRecord):
    x: str = field(as_text)
    y: str = field(as_text)
    log: bool = field(as_flag)
    limit: float | None = field(as_finite)
    curves: list[CheckCurve] = field(CheckCurve.list_of, most=8)


class OptimizerCheck(JsonRecord):
    """One check of one target. `docs/report.md` says what each field means."""

    name: str = field(as_text)
    status: str = field(as_text)
    tier: str = field(as_text)
    about: str = field(as_text)
    test: str = field(as_text)
    message: str = field(as_text)
    effect: str = field(as_text)
    script: str = field(as_text)
    waived: str = field(lambda value: as_text(value or ""))
    built: str = field(as_text)
    refused: str = field(as_text)
    change: str = field(as_text)
    plot: CheckPlot = field(CheckPlot.or_empty)
    #: None if the check does not list the state. An empty list means that the optimizer keeps none.
    state: list[OptimizerState] | None = field(
        lambda value: OptimizerState.list_of(value, 200) if isinstance(value, list) else None
    )

    @cached_property
    def result(self) -> str:
        """One of RESULTS."""
        if self.status == "skipped" and self.waived:
            return "waived"
        return self.status if self.status in RESULTS else "skipped"

    @property
    def gravity(self) -> int:
        """The sort key that puts the worst result first."""
        return RESULTS.index(self.result)

    @property
    def is_flaw(self) -> bool:
        return self.result not in ("passed", "skipped")


class OptimizerTarget(JsonRecord):
    target: str = field(as_text)
    suite: str = field(as_text)
    device: str = field(as_text)
    #: `optimizer`, `scheduler`, `scaler` or `averager`, in our own reports.
    kind: str = field(lambda value: as_text(value) or "optimizer")
    checks: list[OptimizerCheck] = field(OptimizerCheck.list_of)

    @property
    def key(self) -> Key:
        return self.target, self.suite, self.device

    @property
    def name(self) -> str:
        return self.target or "optimizer"

    @property
    def qualifier(self) -> str:
        """The suite and the device, which distinguish it from other targets of the same name."""
        suite = f" in {self.suite}" if self.suite else ""
        return suite if self.device in ("", "cpu") else f"{suite} on {self.device}"

    @property
    def title(self) -> str:
        return self.name + self.qualifier


def count_results(targets: Iterable[OptimizerTarget]) -> Counter[str]:
    return Counter(check.result for target in targets for check in target.checks)


def merge_targets(entries: Iterable[Mapping[str, Any]]) -> list[OptimizerTarget]:
    """Joins the entries of each target. If a check ran more than once, its worst result is kept."""
    fields: dict[Key, dict[str, Any]] = {}
    checks: dict[Key, dict[str, OptimizerCheck]] = {}
    for target in map(OptimizerTarget.of, entries):
        fields.setdefault(target.key, {}).update(target)
        kept = checks.setdefault(target.key, {})
        for check in target.checks:
            if check.gravity <= kept.get(check.name, check).gravity:
                kept[check.name] = check
    return [OptimizerTarget.of(fields[key], checks=list(checks[key].values())) for key in fields]


class CheckChange(NamedTuple):
    #: One of CHANGES.
    change: str
    #: The target in the head, or in the base if the check was removed.
    target: OptimizerTarget
    base: OptimizerCheck | None
    head: OptimizerCheck | None

    @property
    def check(self) -> OptimizerCheck:
        found = self.head or self.base
        assert found
        return found


def compare_checks(base: Sequence[OptimizerTarget], head: Sequence[OptimizerTarget]) -> list[CheckChange]:
    """Returns the worst changes first. Skipped checks, and whatever the head did not run, are left out."""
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
    targets: Sequence[OptimizerTarget],
) -> dict[tuple[Key, str], tuple[OptimizerTarget, OptimizerCheck]]:
    """Indexes the checks by target and name. If an upload repeats a check, the worst result counts."""
    found: dict[tuple[Key, str], tuple[OptimizerTarget, OptimizerCheck]] = {}
    for target in targets:
        for check in target.checks:
            place = target.key, check.name
            if place not in found or check.gravity < found[place][1].gravity:
                found[place] = target, check
    return found


def _group(key: Key) -> Key:
    """Returns the unit that runs together: a suite on a device, or a target named on the command line."""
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

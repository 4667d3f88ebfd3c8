"""The golden cases of a report, and how they differ between two runs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mutascope.report.sections.records import (
    JsonRecord,
    as_finite,
    as_list,
    as_positive,
    as_share,
    as_text,
    field,
)

#: Suite, case and device.
Key = tuple[str, str, str]
CHECK_STATUSES = ("passed", "failed", "warned", "skipped")
CHANGES = ("regressed", "drifted", "new", "fixed", "removed", "unchanged")
#: A case has drifted if it uses at least `_NEAR` of its tolerance, and `_GROWTH` times what it used before.
_NEAR, _GROWTH = 0.25, 2.0


#: The most items that are read from any list in a case, since an upload may hold any number.
_MOST = 64


class GoldenElement(JsonRecord):
    index: list[int] = field(as_list, kind=int, most=_MOST)
    expected: str = field(as_text)
    actual: str = field(as_text)
    used: float | None = field(as_share)


class TensorErrors(JsonRecord):
    """Errors of a half-precision tensor as a whole, relative to the expected tensor, with their limits."""

    scale: float | None = field(as_finite)
    scale_limit: float | None = field(as_share)
    error: float | None = field(as_finite)
    error_limit: float | None = field(as_share)


class GoldenValue(JsonRecord):
    """The result for one value within a case's output, such as one tensor of a returned dict."""

    path: str = field(as_text)
    status: str = field(lambda value: value if value in CHECK_STATUSES else "skipped")
    message: str = field(as_text)
    used: float | None = field(as_share)
    dtype: str = field(as_text)
    shape: list[int] = field(as_list, kind=int, most=_MOST)
    rtol: float | None = field(as_share)
    atol: float | None = field(as_share)
    elements: list[GoldenElement] = field(GoldenElement.list_of, most=_MOST)
    heat: list[list[object]] = field(as_list, kind=list, most=_MOST)
    overall: TensorErrors = field(TensorErrors.or_empty)


class GoldenCase(JsonRecord):
    suite: str = field(as_text)
    case: str = field(as_text)
    device: str = field(as_text)
    #: One of CHECK_STATUSES.
    status: str = field(as_text)
    message: str = field(as_text)
    test: str = field(as_text)
    #: The largest error, as a share of the tolerance.
    used: float | None = field(as_share)
    #: `recorded` or `updated`, if the run has written its golden file.
    change: str = field(as_text)
    #: `paths` is the number of values that were compared, and `worst_values` lists the worst of them.
    paths: int | None = field(as_positive)
    worst_values: list[GoldenValue] = field(GoldenValue.list_of, key="values", most=_MOST)

    @property
    def key(self) -> Key:
        return self.suite, self.case, self.device

    @property
    def title(self) -> str:
        name = f"{self.suite}: {self.case}" if self.suite else self.case
        return name if self.device in ("", "cpu") else f"{name} on {self.device}"


def merge_cases(cases: Iterable[GoldenCase]) -> list[GoldenCase]:
    """Keeps the worst result of each case that several shards ran. Any result wins over a skip.

    Cases without a suite, which other tools may write, cannot be told apart and are all kept.
    """
    kept: dict[Key, GoldenCase] = {}
    others = []
    order = ("skipped", "passed", "warned", "failed")
    for case in cases:
        if "suite" not in case:
            others.append(case)
        elif case.key not in kept or order.index(case.status) >= order.index(kept[case.key].status):
            kept[case.key] = case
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


def compare_cases(base: Sequence[GoldenCase], head: Sequence[GoldenCase]) -> list[CaseChange]:
    """Returns the worst changes first. Skipped cases, and suites that the head did not run, are left out."""
    olds, news = ({case.key: case for case in cases} for cases in (base, head))
    suites = {suite for suite, _, _ in news}
    ran = {key: new for key, new in news.items() if new.status != "skipped"}
    found = [CaseChange(_change(olds.get(key), new), olds.get(key), new) for key, new in ran.items()]
    removed = [old for key, old in olds.items() if key not in news and key[0] in suites]
    found += [CaseChange("removed", old, None) for old in removed]
    return sorted(found, key=lambda each: CHANGES.index(each.change))


def _change(old: GoldenCase | None, new: GoldenCase) -> str:
    if old is None or old.status == "skipped":
        return "new"
    if (old.status == "failed") != (new.status == "failed"):
        return "regressed" if new.status == "failed" else "fixed"
    has_grown = new.used is not None and old.used is not None and new.used >= max(_NEAR, _GROWTH * old.used)
    is_worse = has_grown or (old.status, new.status) == ("passed", "warned")
    return "drifted" if is_worse and new.status != "failed" else "unchanged"

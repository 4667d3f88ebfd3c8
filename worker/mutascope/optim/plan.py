"""Turns a suite into a list of checks, each for one target on one device."""

from __future__ import annotations

import fnmatch
import importlib.util
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

from ..errors import BadInput
from ..golden.imports import import_module
from ..golden.outcome import FAILED, SKIPPED, WARNED
from ..text import suggestion
from . import target_arguments, targets
from .catalogue import AVERAGER, CHECKS, FIRST, OPT_IN, OPTIMIZER, SCALER, SCHEDULER, WARNING, CheckSpec
from .suites import OptimSuite
from .targets import CheckTarget
from .verdicts import CheckResult, TargetEntry

_EXPECTS = {
    OPTIMIZER: ("shared", "per-parameter", "values", "steps"),
    SCHEDULER: ("steps",),
    SCALER: ("window", "floor"),
    AVERAGER: ("form", "decay"),
}


@dataclass(eq=False)
class SuiteTarget:
    """A target together with what its suite says about it."""

    suite: OptimSuite
    target: CheckTarget
    #: The folder to which the suite's paths are relative.
    home: Path
    arguments: dict[str, Any]
    wraps: Any = None
    reference: CheckTarget | None = None
    #: Our guess, as Python source, for each required argument that the user has left out.
    guesses: dict[str, str] = field(default_factory=dict)
    #: Why a class that was found in a package cannot be checked.
    skip_reason: str = ""
    #: A name that is unique within the suite.
    name: str = ""
    #: The devices on which the `steps` check crashed or hung. The target's other checks are skipped there.
    stuck: set[str] = field(default_factory=set)


@dataclass(eq=False)
class PlannedCheck:
    subject: SuiteTarget
    check: CheckSpec
    device: str
    #: Notes on the whole suite, for the report.
    notes: list[str]
    #: Called with each experiment's script before the experiment runs, so that the script survives a crash.
    watcher: Callable[[str], None] | None = None

    @property
    def id(self) -> str:
        suffix = "" if self.device == "cpu" else f"-{self.device}"
        return f"{self.subject.name}-{self.check.name}{suffix}"

    @property
    def waiver(self) -> str:
        waive, name = self.subject.suite.waive, self.check.name
        return waive.get(f"{self.subject.target.name}/{name}") or waive.get(name, "")

    def note_stuck(self) -> None:
        if self.check.name == FIRST:
            self.subject.stuck.add(self.device)

    def failure(self, is_mild: bool = False) -> CheckResult:
        """Return the status and effect to report if the check fails. `is_mild` asks for only a warning."""
        is_mild = (is_mild or self.check.tier == WARNING) and not self.subject.suite.strict
        if self.waiver:
            return {"status": SKIPPED, "waived": self.waiver, "effect": self.check.effect}
        return {"status": WARNED if is_mild else FAILED, "effect": self.check.effect}

    def if_lost(self, test: str) -> TargetEntry:
        """Return the entry to report if the check kills its process. The engine adds the message."""
        return self.entry(test, self.failure())

    def entry(self, test: str, result: CheckResult) -> TargetEntry:
        """Return an entry for the report's `optimizers` that holds just this check."""
        target, check = self.subject.target, self.check
        entry: TargetEntry = {"target": target.label, "kind": target.kind, "device": self.device}
        if self.subject.suite.name:
            entry["suite"] = self.subject.suite.name
        described: CheckResult = {"name": check.name, "tier": check.tier, "about": check.about, "test": test}
        entry["checks"] = [described | result]
        return entry


def plan(suite: OptimSuite, home: Path) -> list[PlannedCheck]:
    """Return the suite's checks. Raises BadInput."""
    if not importlib.util.find_spec("torch"):
        raise BadInput(
            "Optimizer checks need torch. Install it, "
            "or set another interpreter with `mutascope optim --python`."
        )
    if suite.golden and (home / suite.golden).is_file():
        raise BadInput(f"golden should be a folder, and {suite.golden} is a file.")
    notes: list[str] = []
    arguments = target_arguments.imported(suite.arguments)
    found: dict[Any, CheckTarget] = {}
    for given in suite.target:
        for target in _targets(given, suite, arguments, notes):
            if not any(fnmatch.fnmatchcase(target.name, pattern) for pattern in suite.exclude):
                found[id(target.value)] = target
    subjects = [_subject(suite, target, home, arguments) for target in found.values()]
    _refuse_unused_settings(suite, subjects)
    names = [each.target.name for each in subjects]
    for number, subject in enumerate(subjects):
        rank = names[:number].count(subject.target.name)
        subject.name = f"{subject.target.name}_{rank + 1}" if rank else subject.target.name
    return [
        PlannedCheck(subject, check, device, notes)
        for subject in subjects
        for device in suite.devices
        for check in CHECKS[subject.target.kind]
        if _is_wanted(check, subject, device)
    ]


def _targets(given: Any, suite: OptimSuite, arguments: dict[str, Any], notes: list[str]) -> list[CheckTarget]:
    if not isinstance(given, str) or ":" in given:
        return [targets.named(given, suite.kind, arguments)]
    parent, _, last = given.rpartition(".")
    if parent and callable(getattr(import_module(parent), last, None)):
        return [targets.named(f"{parent}:{last}", suite.kind, arguments)]
    return [each for each in targets.discover(given, notes) if suite.kind in (None, each.kind)]


def _subject(suite: OptimSuite, target: CheckTarget, home: Path, arguments: dict[str, Any]) -> SuiteTarget:
    subject = SuiteTarget(suite, target, home, target_arguments.own_arguments(target, arguments))
    if suite.wraps:
        subject.wraps = _an_optimizer(suite.wraps, "wraps").value
    if suite.reference and target.kind == OPTIMIZER:
        subject.reference = _an_optimizer(suite.reference, "reference")
        target_arguments.own_arguments(subject.reference, suite.reference_arguments)
    try:
        subject.guesses = target_arguments.guessed(target, subject.arguments)
    except BadInput as error:
        if not target.is_found:
            raise
        subject.skip_reason = str(error)
    return subject


def _an_optimizer(given: Any, setting: str) -> CheckTarget:
    found = targets.named(given, None, {})
    if found.kind != OPTIMIZER:
        raise BadInput(f"{setting} should be an optimizer, and {found.label} is a {found.kind}.")
    return found


def _refuse_unused_settings(suite: OptimSuite, subjects: list[SuiteTarget]) -> None:
    """Reject settings that apply to nothing, because a typo would leave something unchecked."""
    if not subjects:
        raise BadInput("The settings `kind` and `exclude` leave no target.")
    kinds, names = {each.target.kind for each in subjects}, {each.target.name for each in subjects}
    checks = {check.name for kind in kinds for check in CHECKS[kind]}
    wanted = [*suite.checks, *(key.rpartition("/")[2] for key in suite.waive)]
    for name in wanted + [name for name in ("reference", "golden") if getattr(suite, name)]:
        if name not in checks:
            raise BadInput(f"There is no check {name!r} for the kind {' or '.join(sorted(kinds))}.")
    for name in ("reference", "golden"):
        if name in suite.checks and not getattr(suite, name):
            raise BadInput(f"The check {name!r} needs the setting or the flag of that name.")
    for name in (key.rpartition("/")[0] for key in suite.waive):
        if name and name not in names:
            raise BadInput(f"A waiver names {name!r}, which is not a target here. {suggestion(name, names)}")
    for key in suite.expect:
        if not any(key in _EXPECTS[kind] for kind in kinds):
            raise BadInput(f"expect.{key} does not apply to the kind {' or '.join(sorted(kinds))}.")
    for name in suite.arguments:
        if not any(name in each.arguments for each in subjects):
            raise BadInput(f"No target has an argument {name!r}.")


def _is_wanted(check: CheckSpec, subject: SuiteTarget, device: str) -> bool:
    suite = subject.suite
    if check.name == FIRST or subject.skip_reason:
        return check.name == FIRST
    if check.name in ("reference", "golden") and not getattr(suite, check.name):
        return False
    if check.name == "devices" and device == "cpu":
        return False
    if suite.checks and check.name in suite.checks:
        return True
    if check.tier == OPT_IN:
        return bool({check.name, "all"} & set(suite.enable))
    return not suite.checks


def file_stem(subject: SuiteTarget) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(filter(None, (subject.suite.name, subject.name))))[:150]

"""Checks that each well-known hyperparameter acts in the right direction, and by about the right amount."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterator
from typing import Any

from ...training import distance
from ...verdicts import Failure, Skip, SoftFailure, describe, is_deliberate, require
from . import responses, rules
from .basics import repeatable
from .hyperparameters import tunable
from .responses import Options
from .rules import EffectRule, Measure, Range
from .steps import new_weights, train
from .trial import OptimizerTrial as Trial
from .trial import format_options

_STEPS = 30
_NO_MODE = re.compile(r"dtype|device|^name$")
#: The limit on processor time for all rules together. Only a very slow optimizer gets near it.
_SECONDS = 10.0
_MEASURED: dict[Measure, str] = {
    responses.response: "Over 400 steps, the distance by which the gradient moves a weight is",
    responses.first_step: "The first step downhill is",
    responses.step_size: "Under a constant gradient, a step downhill is",
    responses.settled_step_size: "After 30 equal gradients, a step downhill is",
    responses.overshoot: "After the gradient reverses, the number of steps until the weights turn is",
    responses.surge: "After the gradient grows twentyfold, the steps grow by a factor of",
    responses.recovery: "After the gradient falls to a twentieth, the share of the step that is left is",
    responses.tiny_gradient_share: "The step for a gradient of 1e-4, as a share of that for 1, is",
    responses.step_size_in_noise: "Under gradients of alternating sign, a step is",
    responses.shrinkage: "The share of the weights that it takes away in a step is",
}


def is_within(limits: Range, found: float, baseline: float = 1.0) -> bool:
    """A baseline of zero always passes, because the optimizer may leave that parameter alone."""
    return baseline >= 0 and found >= 0 and (not baseline or limits[0] <= found / baseline <= limits[1])


def lies_in(trial: Trial, measure: Measure, options: Options, limits: Range) -> None:
    for found in measure(trial, options):
        require(is_within(limits, found), f"It is {found:.3g}, and should lie in {limits}.")


def changes_by(trial: Trial, measure: Measure, options: Options, baseline: Options, limits: Range) -> None:
    for found, before in zip(measure(trial, options), measure(trial, baseline)):
        is_right = is_within(limits, found, before)
        require(is_right, f"It is {found:.3g} against {before:.3g}, and the ratio should lie in {limits}.")


def differ(trial: Trial, options: Options, baseline: Options, steps: int) -> None:
    """Use gradients from huge to tiny, because a limit has an effect only when it is reached."""
    runs = []
    for each in (options, baseline):
        runs.append(weights := new_weights(trial, trial.finest))
        train(trial, trial.make(weights, **each), weights, range(steps), scales=(1, 1e3, 1e-4, 1e-8))
    require(distance(*runs), f"{options} and {baseline} give the same weights after {steps} steps.")


def _expectation(limits: Range) -> str:
    low, high = limits
    if high == math.inf:
        return f"at least {low:.3g}" if low > 1e-100 else "positive"
    return f"{low:.3g} to {high:.3g}"


class _RuleChecker:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._measured: dict[tuple[Measure, str], list[float]] = {}
        parameters = trial.signature.parameters
        self._values = {name: each for name, each in trial.values.items() if name in parameters}
        self._is_familiar = rules.is_familiar(self._values, trial.subject.target.name)
        switches = {name: value for name, value in tunable(trial).items() if isinstance(value, bool)}
        flips = {name: {name: not on} for name, on in switches.items() if name != "maximize"}
        self._known: list[dict[str, Any]] = [
            flips[name] for name in flips if rules.KNOWN_SWITCHES.fullmatch(name)
        ]
        self._unknown: list[dict[str, Any]] = [flip for flip in flips.values() if flip not in self._known]

    def cases(self) -> Iterator[tuple[Options, EffectRule]]:
        """Yield each rule with the options under which it is tried."""
        trial, values = self._trial, self._values
        # Decay is switched off to see the other effects, and `maximize` has a check of its own.
        off = {"weight_decay": 0.0, "wd": 0.0, "maximize": False}
        plain: dict[str, Any] = {name: value for name, value in off.items() if values.get(name)}
        momentum: dict[str, Any] = {"momentum": 0.9} if values.get("momentum") == 0 else {}
        nesterov = [each | momentum for each in self._known if "nesterov" in each]
        known = [each for each in self._known if "nesterov" not in each]
        for setting in ({}, *filter(None, [momentum]), *nesterov, *known):
            for rule in rules.rules_for(values | setting, trial.subject.target.name):
                yield plain | setting, rule
        for setting in self._unknown:
            for rule in (*rules.descent_rules(), *rules.decay_direction_rules(values)):
                yield plain | setting, rule._replace(is_universal=False)

    def _measure(self, measure: Measure, options: Options) -> list[float]:
        key = measure, repr(sorted((self._trial.values | dict(options)).items()))
        if key not in self._measured:
            self._measured[key] = self._trial.run(measure, options)
        return self._measured[key]

    def _pairs(
        self, measure: Measure, options: Options, baseline: Options | None
    ) -> list[tuple[float, float]]:
        found = self._measure(measure, options)
        return list(zip(found, [1.0] * len(found) if baseline is None else self._measure(measure, baseline)))

    def judge(self, setting: Options, rule: EffectRule) -> None:
        """Raise Failure or SoftFailure if the rule is broken, and choose the experiment for its script."""
        options = {**setting, **rule.options}
        baseline = None if rule.baseline is None else {**setting, **rule.baseline}
        pairs = self._pairs(rule.measure, options, baseline)
        if baseline is not None:
            moved = [pair for pair in pairs if not math.isclose(*pair)]
            if not moved and not self._differ(options, baseline):
                self._judge_idle(rule, options, baseline)
                return
            # Ignore unchanged parameters, since an argument may apply to matrices only. If none changed, skip
            # an overshoot rule: some momentum only shifts where the gradient is taken, which we cannot see.
            pairs = moved if moved or rule.measure is responses.overshoot else pairs
        elif rule.measure is responses.shrinkage and any(found for found, _ in pairs):
            pairs = [pair for pair in pairs if pair[0]]  # decay may apply to matrices only
        worst = Failure if rule.is_universal or self._is_familiar else SoftFailure
        for limits, kind in ((rule.right, worst), (rule.usual, SoftFailure)):
            wrong = next((pair for pair in pairs if not is_within(limits, *pair)), None)
            if wrong is None or self._has_other_meaning(rule, options, baseline):
                continue
            message = f"`{rule.name}` should {rule.should}. {_MEASURED[rule.measure]} {wrong[0]:.3g}"
            message += f" with {format_options(options)}" if options else ""
            if baseline is None:
                self._trial.set_script(lies_in, rule.measure, options, limits)
                raise kind(f"{message}. It should be {_expectation(limits)}.")
            self._trial.set_script(changes_by, rule.measure, options, baseline, limits)
            changed = {name: value for name, value in baseline.items() if options[name] != value}
            message += f", and {wrong[1]:.3g} with {format_options(changed)}"
            raise kind(f"{message}. Both should be positive, and their ratio {_expectation(limits)}.")

    def _has_other_meaning(self, rule: EffectRule, options: Options, baseline: Options | None) -> bool:
        if rule.otherwise is None:
            return False
        measure, limits = rule.otherwise
        return all(is_within(limits, *pair) for pair in self._pairs(measure, options, baseline))

    def _differ(self, options: Options, baseline: Options) -> bool:
        try:
            self._trial.run(differ, options, baseline, _STEPS)
        except Failure:
            return False
        return True

    def _judge_idle(self, rule: EffectRule, options: Options, baseline: Options) -> None:
        """Judge an argument that changed nothing. A switch such as `relative_step` may disable it."""
        extra: dict[str, Any] = {
            name: value for name, value in self._trial.extra_options().items() if name not in options
        }
        takes_decay = "weight_decay" in self._trial.values and rule.name != "weight_decay"
        decay = {"weight_decay": 0.1} if takes_decay else {}
        for switch in (extra | decay, *self._unknown):
            try:
                if self._differ({**options, **switch}, {**baseline, **switch}):
                    return
            except Exception:  # this switch cannot be combined with the others
                continue
        if any(self._measure(responses.step_size, baseline)):
            self._trial.set_script(differ, options, baseline, _STEPS)
            changed = {name: value for name, value in baseline.items() if options[name] != value}
            message = (
                f"`{rule.name}` should {rule.should}, and is ignored. After {_STEPS} steps, the weights are "
                f"the same with {format_options(options)} as with {format_options(changed)}."
            )
            if modes := self._modes():
                raise SoftFailure(f"{message} It may act only in another mode than {format_options(modes)}.")
            if not self._is_familiar and rule.name not in ("lr", "weight_decay"):
                raise SoftFailure(
                    f"{message} That is a bug, unless your algorithm uses it only in later steps."
                )
            raise Failure(message)

    def _modes(self) -> Options:
        """Return the settings that are strings and that the user has not set. Each may select a mode."""
        trial = self._trial
        settings = trial.values | trial.make(new_weights(trial)).param_groups[0]
        words = {name: value for name, value in settings.items() if isinstance(value, str) and value}
        free = [name for name in words if name not in trial.subject.arguments and not _NO_MODE.search(name)]
        return {name: words[name] for name in free}


def _effects(trial: Trial) -> None:
    judge, held = _RuleChecker(trial), {}
    warnings: dict[str, tuple[str, Any]] = {}
    deadline, note = time.process_time() + _SECONDS, ""
    with repeatable(trial):
        for setting, rule in judge.cases():
            if time.process_time() > deadline:
                note = " Its steps take too long to test the other hyperparameters."
                break
            try:
                judge.judge(setting, rule)
                held[rule.name.partition("[")[0]] = True
            except SoftFailure as warning:
                warnings.setdefault(rule.name, (str(warning), trial.script))
            except Failure:
                raise
            except Exception as error:
                if not is_deliberate(error):
                    message = f"With {format_options({**setting, **rule.options})}: {describe(error)}"
                    warnings.setdefault("", (message, trial.script))
    if warnings:
        trial.script = next(iter(warnings.values()))[1]
        raise SoftFailure(" ".join(message for message, _ in warnings.values()))
    if not held:
        raise Skip("It refuses the gradients or the values with which effects are measured.")
    trial.note(f"No wrong effect was found for {', '.join(held)}.{note}")


CHECKS = {"effects": _effects}

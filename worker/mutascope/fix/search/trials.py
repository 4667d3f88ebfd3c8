"""A trial is a case with the results of replaying it, on the original code and on mutants."""

import functools
import math
import re
from dataclasses import dataclass, field

from mutascope.fix.cases import ArrayValue, CallArgument, ReplayCase, is_private, parts
from mutascope.fix.codegen.calls import INLINE
from mutascope.fix.codegen.scripts import Script
from mutascope.fix.codegen.tolerances import with_tolerances
from mutascope.mutate.generate import Candidate
from mutascope.probe.fix_protocol import ReplayAnswer, ReplayScript, ValueCheck

#: The cost of changes that may leave a function's domain, or that make a test weak.
_UNUSUAL = {"negative_values": 2.0, "zeros": 0.7, "one_sample": 0.7}


@dataclass(eq=False)
class ReplayTrial:
    case: ReplayCase
    script: Script
    lines: dict[str, set[int]] = field(default_factory=dict)
    #: Why the trial cannot become a test, if it cannot.
    reason: str = ""
    checks: list[ValueCheck] = field(default_factory=list)
    seconds: float = 0.0
    #: The random generators that it draws from.
    draws: list[str] = field(default_factory=list)
    warns: bool = False
    #: The text of its exception, and the check of a warning that the project's code issues in it.
    message: str = ""
    warning: ValueCheck | None = None
    #: For each mutant that it was tried on, the indices of the checks that fail.
    broken: dict[Candidate, frozenset[int]] = field(default_factory=dict)
    #: The mutants with which it raises, so that any check would fail.
    crashed: set[Candidate] = field(default_factory=set)
    #: A checksum of the variables of each function that it runs, by the function's name.
    inner_sums: dict[str, int] = field(default_factory=dict)

    @property
    def raises(self) -> bool:
        return bool(self.checks) and self.checks[0]["kind"] == "raises"

    @functools.cached_property
    def cost(self) -> float:
        """How hard the test would be to read and maintain. The search prefers a lower cost."""
        case = self.case
        keywords = sum(each.passing == "keyword" for each in parts(case.call, CallArgument))
        size = len(self.script.body) / 300 + 0.1 * len(case.changes) + 0.2 * keywords
        size += (
            2 * case.is_squeezed + 0.3 * bool(case.style or case.backward) + 0.3 * math.log10(case.call.times)
        )
        size += sum(map(_array_cost, parts(case.call, ArrayValue))) / (1 + self.raises)
        size += 0.7 * case.latest.startswith("a_list_as_") + sum(
            _UNUSUAL.get(each, 0) for each in case.changes
        )
        if not self.raises:
            size += 2 * bool(self.checks and set(self.checks[0].get("values", ())) == {0})
        slowness = 20 * self.seconds if self.seconds > 0.02 else 0
        calls_private = any(map(is_private, re.split(r"[. ]", case.topic)))
        return 1 + size + 1.5 * (not case.is_outer) + 3 * calls_private + self.warns + slowness

    @property
    def key(self) -> str:
        """Equal for trials that do the same."""
        return f"{self.script.text} {self.case.has_ranks}"

    @functools.cached_property
    def order(self) -> tuple[float, str]:
        return self.cost, self.script.text

    @property
    def is_presentable(self) -> bool:
        """Whether it may become a test. Code that works with a list in place of an array means to."""
        return self.raises or not self.case.is_dubious or self.case.latest.startswith("a_list_as_")

    @property
    def kills(self) -> set[Candidate]:
        return {mutant for mutant, checks in self.broken.items() if checks}

    def reaches(self, mutant: Candidate) -> bool:
        """Whether the trial ran the mutant's lines or, for code outside functions, any line of its file."""
        ran, (first, last) = self.lines.get(mutant.source.path, ()), mutant.placement.lines
        return any(line in ran for line in range(first, last + 1)) if mutant.placement.scopes else bool(ran)

    def enters(self, mutant: Candidate) -> bool:
        ran = self.lines.get(mutant.source.path, ())
        return any(first <= line <= last for _, first, last in mutant.placement.scopes[-1:] for line in ran)

    def for_probe(self, key: str, function: str) -> ReplayScript:
        """`function` is the name of the mutated function, if there is a mutant."""
        script = self.script
        found: ReplayScript = {"key": key, "imports": script.preamble, "body": script.body}
        found["has_ranks"] = self.case.has_ranks
        if self.checks:
            if function in self.inner_sums and not self.case.has_ranks:
                found["inner_sum"] = self.inner_sums[function]
            return found | {"checks": self.checks, "seconds": self.seconds, "message": self.message}
        if script.pair:
            found["pair"] = list(script.pair)
        start = len(script.setup) + 1
        return found | {"roots": list(script.roots), "last": [start, start + len(script.act)]}

    def expecting_its_warning(self) -> list["ReplayTrial"]:
        """Returns a copy whose only check is the warning, if there is one."""
        if not self.warning or self.case.relation:
            return []
        checks = with_tolerances([self.warning], "")
        return [
            ReplayTrial(
                self.case, self.script, self.lines, checks=checks, seconds=self.seconds, message=self.message
            )
        ]

    def note_recording(self, answer: ReplayAnswer) -> None:
        self.lines = {path: set(lines) for path, lines in answer.get("lines", {}).items()}
        self.reason = answer.get("reason", "")
        if any(check.get("has_nan") for check in answer.get("checks", ())):
            self.reason = "its result is not a number"
        elif "checks" in answer:
            self.checks = with_tolerances(answer["checks"], self.script.text)
            self.seconds, self.draws = answer["seconds"], answer["draws"]
            self.warns, self.message, self.warning = answer["warns"], answer["message"], answer.get("warning")
            self.reason = "" if self.checks else "none of its results would be the same on another machine"
            self.inner_sums = answer["inner_sums"]


def _array_cost(array: ArrayValue) -> float:
    is_uniform = len(set(array.values)) == 1 < array.size
    return (array.size > INLINE or is_uniform) + 1.5 * array.is_badly_scaled

"""Collects the results of the replays for each mutant, and explains why a mutant got no test."""

from collections import defaultdict
from collections.abc import Sized
from dataclasses import dataclass, field

from mutascope.fix.cases import ArrayValue, parts
from mutascope.fix.search.focus import MutantFocus
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate
from mutascope.report.sections.remedies import NO_INPUT
from mutascope.text import plural

_NAMED = 4


@dataclass
class ReplayResults:
    focuses: dict[Candidate, MutantFocus]
    trials: list[ReplayTrial] = field(default_factory=list)
    #: The captured calls that could not be replayed, whether shrunk or not.
    failed: list[ReplayTrial] = field(default_factory=list)
    #: For each mutant, the trials that could have shown a difference but gave identical results.
    same: dict[Candidate, list[ReplayTrial]] = field(default_factory=lambda: defaultdict(list))
    #: For each mutant, the trials in which it changed a value that no check reveals.
    masked: dict[Candidate, set[ReplayTrial]] = field(default_factory=lambda: defaultdict(set))
    near: set[Candidate] = field(default_factory=set)
    reworded: set[Candidate] = field(default_factory=set)
    endless: set[Candidate] = field(default_factory=set)
    #: How many mutants were first killed on two ranks.
    rank_kills: int = 0
    #: Some cases were not replayed, for lack of time.
    is_cut: bool = False

    @property
    def killed(self) -> set[Candidate]:
        return set[Candidate]().union(*(trial.kills for trial in self.trials))

    def verdict(self, mutant: Candidate, uncaptured: str) -> str:
        """Explains why a mutant got no test. `uncaptured` says why its function's call was skipped."""
        if any(trial.broken.get(mutant) for trial in self.trials):
            return "The test that would kill it is too long or too slow."
        if mutant in self.endless:
            return "With this mutant, a call never ends or has side effects outside the process."
        if mutant in self.near:
            return (
                "It changes results by less than rounding on another machine might, so a test would be flaky."
            )
        if mutant in self.reworded:
            return "On the inputs tried, it changed only the wording of an error."
        if self.same[mutant]:
            return self._no_input(mutant)
        if any(self.focuses[mutant].is_shown_by(each) and mutant not in each.broken for each in self.trials):
            return "Time ran out before this survivor was tried."
        if failed := next((trial for trial in self.failed if trial.reaches(mutant)), None):
            return f"The call of `{failed.case.subject}` was skipped: {failed.reason}."
        if entering := [trial for trial in self.trials if trial.enters(mutant)]:
            aim = "uses this default" if self.focuses[mutant].parameter else "reaches its line"
            return f"{NO_INPUT} that {aim}. {_tried(entering, self.focuses[mutant])}"
        if uncaptured:
            return f"The call of its function was skipped: {uncaptured}."
        return (
            "New tests are made by repeating calls from the existing tests. "
            f"None that {'was repeated in time' if self.is_cut else 'could be repeated'} reaches this code."
        )

    def _no_input(self, mutant: Candidate) -> str:
        focus, masked = self.focuses[mutant], len(self.masked[mutant])
        sentences = [f"{NO_INPUT} that changes a result.", _tried(self.same[mutant], focus)]
        if masked:
            sentences.append(
                f"In {masked:,} of them the mutant changed a value inside its function, but not the result."
            )
        if focus.needs_hardware:
            sentences.append("Its code deals with devices, and all calls ran on the CPU.")
        return " ".join(sentences)


def _tried(trials: list[ReplayTrial], focus: MutantFocus) -> str:
    cases = [trial.case for trial in trials]
    arrays = [list(parts(case.call, ArrayValue)) for case in cases]
    names = sorted({name for case in cases for name in case.varied})
    names.sort(key=lambda name: -focus.relevance("", {name}))
    aspects: dict[str, Sized] = {
        "the arrays' values": {each.values for own in arrays for each in own[:1]},
        "shapes": {tuple(each.shape for each in own) for own in arrays},
        "dtypes": {frozenset(each.dtype for each in own) for own in arrays},
        "the number of calls or steps": {case.call.times for case in cases},
        "the model": {case.style for case in cases},
        "the number of ranks": {case.has_ranks for case in cases},
    }
    varied = [f"`{name}`" for name in names[:_NAMED]]
    varied += [plural(len(names) - _NAMED, "other argument")] if names[_NAMED:] else []
    varied += [name for name, seen in aspects.items() if len(seen) > 1]
    listed = " and ".join(filter(None, [", ".join(varied[:-1]), *varied[-1:]]))
    return f"Tried: {plural(len(cases), 'call')}" + (f", varying {listed}." if varied else ".")

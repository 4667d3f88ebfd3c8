"""Collects the results of the replays for each mutant, and explains why a mutant got no test."""

from collections import defaultdict
from dataclasses import dataclass, field

from mutascope.fix.search.focus import MutantFocus
from mutascope.fix.search.trials import ReplayTrial
from mutascope.mutate.generate import Candidate

#: How many inputs must give identical results before a survivor is suggested as equivalent.
ENOUGH_INPUTS = 20


@dataclass
class ReplayResults:
    focuses: dict[Candidate, MutantFocus]
    trials: list[ReplayTrial] = field(default_factory=list)
    #: The captured calls that could not be replayed, whether shrunk or not.
    failed: list[ReplayTrial] = field(default_factory=list)
    #: For each mutant, the trials that could have shown a difference but gave identical results.
    same: dict[Candidate, list[ReplayTrial]] = field(default_factory=lambda: defaultdict(list))
    near: set[Candidate] = field(default_factory=set)
    reworded: set[Candidate] = field(default_factory=set)
    endless: set[Candidate] = field(default_factory=set)
    #: Some cases were not replayed, for lack of time.
    is_cut: bool = False

    @property
    def killed(self) -> set[Candidate]:
        return set[Candidate]().union(*(trial.kills for trial in self.trials))

    def verdict(self, mutant: Candidate, uncaptured: str) -> str:
        """Explains why a mutant got no test. Returns "" if it may be equivalent.

        `uncaptured` is the reason why a call of its function was not captured, if there is one.
        """
        if telling := [trial for trial in self.trials if trial.broken.get(mutant)]:
            if any(trial.is_presentable for trial in telling):
                return "The test that would kill it is too long or too slow."
            return "Only arguments that look invalid tell it apart, and the code does not refuse them."
        if mutant in self.endless:
            return "On some inputs it does not end, or has outside effects."
        if mutant in self.near:
            return "It moves results by less than another machine's rounding might."
        if mutant in self.reworded:
            return "It only changes a warning, or the wording of an error."
        if self.same[mutant]:
            return _why_not_equivalent(self.focuses[mutant], self.same[mutant])
        if any(self.focuses[mutant].is_shown_by(each) and mutant not in each.broken for each in self.trials):
            return "There was no time to try it."
        if failed := next((trial for trial in self.failed if trial.reaches(mutant)), None):
            return f"The call of `{failed.case.subject}` was skipped: {failed.reason}."
        if uncaptured:
            return f"The call of its function was skipped: {uncaptured}."
        return f"No call that {'was replayed in time' if self.is_cut else 'could be replayed'} reaches it."


def _why_not_equivalent(focus: MutantFocus, same: list[ReplayTrial]) -> str:
    """Explains why identical results do not suggest equivalence. Returns "" if they do."""
    if focus.needs_hardware:
        return "It gave the same results on one CPU, and its code deals with devices."
    if focus.is_unread:
        return "No call that could be replayed is known to read it."
    if not focus.is_explored_by(same):
        return "No input was found for which its condition holds."
    if not (whole := sum(not trial.is_partial for trial in same)):
        return "The results that it could change would not be the same elsewhere."
    if whole < ENOUGH_INPUTS:
        return f"It gave the same results, but on fewer than {ENOUGH_INPUTS} inputs."
    return ""

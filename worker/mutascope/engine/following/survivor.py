"""A survivor whose changed value is being followed, and the tests that it shares with others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mutascope.diagnose.edit_site import EditSite
from mutascope.diagnose.observed import Trail
from mutascope.engine.baseline.same_values import Unaffected
from mutascope.engine.model.suite import Test
from mutascope.mutate.generate import Candidate
from mutascope.probe.follow_protocol import FollowResult, SiteSummary
from mutascope.probe.following.log import clarity

#: Why a test was not followed, or the value not compared. Each completes "because".
ELSEWHERE = "the code runs in another process"
COMPILED = "the code is compiled, as by TorchScript, or its source is read"
DISTURBED = "a test fails while values are traced"
PLAIN = "the tests run under plain pytest"
UNSEEN = "the code does not run during a test"
#: The key under which the collection counts as a test.
COLLECTION = ""


@dataclass(eq=False)
class Survivor:
    candidate: Candidate
    site: EditSite
    #: Its code runs at import.
    is_static: bool
    #: The tests that are still to be compared, in the order in which to try them.
    pending: list[Test]
    #: An assertion has already seen its change, so one look at the values is enough.
    is_known_to_reach: bool = False
    #: The site's number, and what the site did in each test without the mutant.
    number: int = 0
    recorded: dict[str, SiteSummary] = field(default_factory=dict)
    unaffected: Unaffected = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.trail = Trail(
            tests=len(self.pending), followed=0, obstacle="", hits=0, always="", differences={}
        )
        self._values: set[str] = set()

    @property
    def is_open(self) -> bool:
        return bool(self.pending) and "test" not in self.trail["differences"]

    def give_up(self, tests: Iterable[Test], reason: str) -> None:
        tests = list(tests)
        self.take_known(tests)
        left_out = set(tests).intersection(self.pending)
        self.pending = [test for test in self.pending if test not in left_out]
        if left_out:
            self.note_obstacle(reason)

    def take_known(self, tests: Iterable[Test]) -> None:
        """Counts those of the tests as followed in which the site is already known to keep its value."""
        for test in tests:
            summary = self.unaffected.get(test, {}).get(self.site.span)
            if summary and test in self.pending:
                self.recorded.setdefault(test.key, summary)
                self.take(test, {})

    def note_obstacle(self, reason: str) -> None:
        self.trail["obstacle"] = self.trail["obstacle"] or reason

    def take(self, test: Test | None, result: FollowResult) -> None:
        """Adds what a test has shown with the mutant. None stands for the collection."""
        trail = self.trail
        for found in sorted(result.get("differences", ()), key=clarity, reverse=True):
            if found["level"] not in trail["differences"]:
                trail["differences"][found["level"]] = found | {"test": test.id if test else ""}
        self.note_obstacle(result.get("obstacles", {}).get(str(self.number), ""))
        if test in self.pending:
            self.pending.remove(test)
            trail["followed"] += 1
        if summary := self.recorded.pop(test.key if test else COLLECTION, None):
            trail["hits"] += summary["hits"]
            self._values.add(summary["always"])
            trail["always"] = summary["always"] if len(self._values) == 1 else ""
            self.note_obstacle(summary["obstacle"])


@dataclass(eq=False)
class Group:
    """Survivors that are compared with one record of the original."""

    survivors: list[Survivor]
    #: The tests that always run in this order from the first on, because they affect each other. None for
    #: tests that can run in any order and any number.
    selection: Sequence[Test] | None
    folder: str

    def to_run(self, tests: Sequence[Test]) -> list[Test]:
        if self.selection is None:
            return list(tests)
        last = max(test.rank for test in tests)
        return [test for test in self.selection if test.rank <= last]


def seconds_of(tests: Iterable[Test]) -> float:
    return sum(test.seconds for test in tests)

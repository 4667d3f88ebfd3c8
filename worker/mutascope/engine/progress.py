"""How a run tells its caller what it is doing."""

from collections.abc import Mapping, Sequence

from mutascope.mutate.generate import Candidate
from mutascope.report.model import Mutant, Report, Status


class Progress:
    """The base class, which ignores everything. Methods may be called from any thread."""

    def stage(self, text: str) -> None:
        """A step of preparation has begun."""

    def detail(self, text: str) -> None:
        """The current step has reached this test."""

    def forecast(self, text: str) -> None:
        """Says how large the run is and how long it may take. It stays true while the stages change."""

    def planned(self, candidates: Sequence[Candidate]) -> None:
        """These mutants are to be judged. It comes before any verdict, and again if more are selected."""

    def expect(self, count: int) -> None:
        """This many mutants will now meet the tests of one part of the suite, or of all of it."""

    def verdict(self, status: Status) -> None:
        """A mutant has been judged."""

    def provisional(self, mutant: Mutant) -> None:
        """A mutant has passed its likeliest tests, and others may still kill it. `mutant` is a copy.

        `settled` follows, unless the run is stopped.
        """

    def settled(self, mutant: Mutant) -> None:
        """A mutant has its verdict under every seed.

        It is sent again as `Pending` if its killer proves flaky, and again when its diagnosis is complete.
        """

    def described(self, report: Report, flaky: Mapping[str, dict[str, str]]) -> None:
        """The report's tests, findings and notes are new or updated. `flaky` has findings by test key."""

    def output(self, text: str) -> None:
        """Receives pytest's output for the mutant that `--id` names."""

"""How a run tells its caller what it is doing."""

from collections.abc import Mapping

from mutascope.report.model import Mutant, Report, Status


class Progress:
    """The base class, which ignores everything. Methods may be called from any thread."""

    def stage(self, text: str) -> None:
        """A step of preparation has begun."""

    def detail(self, text: str) -> None:
        """The current step has reached this test."""

    def expect(self, count: int) -> None:
        """This many more verdicts will follow."""

    def verdict(self, status: Status) -> None:
        """A mutant has been judged."""

    def settled(self, mutant: Mutant) -> None:
        """A mutant has its verdict under every seed.

        It is sent again as `Pending` if its killer proves flaky, and again when its diagnosis is complete.
        """

    def described(self, report: Report, flaky: Mapping[str, dict[str, str]]) -> None:
        """The report's tests, findings and notes are new or updated. `flaky` has findings by test key."""

    def output(self, text: str) -> None:
        """Receives pytest's output for the mutant that `--id` names."""

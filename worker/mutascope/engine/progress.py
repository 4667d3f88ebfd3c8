"""How a run tells its caller what it is doing."""

from collections.abc import Mapping

from mutascope.report.model import Mutant, Report, Status


class Progress:
    """Says nothing. Methods may be called from any thread."""

    def stage(self, text: str) -> None:
        """A step of preparation has begun."""

    def detail(self, text: str) -> None:
        """The test that this step has come to."""

    def expect(self, count: int) -> None:
        """This many more verdicts will follow."""

    def verdict(self, status: Status) -> None:
        """One has come."""

    def settled(self, mutant: Mutant) -> None:
        """It has its verdict under every seed. If its killer proves flaky, it comes again as `Pending`.

        A survivor comes again when its diagnosis is complete.
        """

    def described(self, report: Report, flaky: Mapping[str, dict[str, str]]) -> None:
        """The report has its tests, findings and notes, or newer ones. `flaky` is from key to finding."""

    def output(self, text: str) -> None:
        """What pytest printed for the one mutant of a retest."""

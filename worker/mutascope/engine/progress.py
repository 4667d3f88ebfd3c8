"""How a run tells its caller what it is doing."""

from mutascope.report.model import Status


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

    def output(self, text: str) -> None:
        """What pytest printed for the one mutant of a retest."""

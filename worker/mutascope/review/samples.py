"""Tells a `--sample` run that has finished from a run that was stopped. Neither is `complete`."""

from mutascope.report.model import Report, Status
from mutascope.report.sections.estimate import SAMPLE


def sample_size(report: Report) -> int:
    """Return how many mutants were drawn, or 0 if the run is not a sample."""
    drawn = report.engine.get(SAMPLE)
    return drawn if isinstance(drawn, int) and drawn > 0 and not report.complete else 0


def tried(report: Report) -> int:
    """Return how many mutants have a verdict."""
    counts = report.counts
    return counts.total() - counts[Status.PENDING] - counts[Status.IGNORED]


def is_finished_sample(report: Report) -> bool:
    return 0 < sample_size(report) <= tried(report)

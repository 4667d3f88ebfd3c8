"""The `--fail-under` gate. It passes only if the run shows that the score is high enough."""

from mutascope.engine.scope.scope import ADDED_IGNORES, IN_OTHER_SHARDS
from mutascope.mutate.ignore.custom import SETTING_RULES
from mutascope.report.model import Report, estimate_text, percent
from mutascope.review.changed_lines import changed_lines_of
from mutascope.text import plural


def shortfall(report: Report, bar: float) -> str:
    """Return the reason why the gate fails, or an empty string if it passes."""
    if unmutable := report.changes.changed_among(report.skipped_files):
        path, reason = next(iter(unmutable.items()))
        files = plural(len(unmutable), "changed file")
        return f"--fail-under fails, since {files} could not be mutated. {path}: {reason}."
    if report.score is None:
        why = _why_nothing_was_judged(report)
        return f"--fail-under fails, since no mutant has a verdict: {why}." if why else ""
    name, least = "adjusted score" if report.dismissed else "score", bar - 1e-9
    estimate, value = report.adjusted_estimate, report.adjusted_score
    if estimate and estimate.low < least:
        why = "tested a sample" if report.sample else "stopped early"
        return (
            f"The run {why}, and its {name} is {estimate_text(estimate)}. "
            f"The low end is under the required {bar:g}%."
        )
    if not estimate and value is not None and value < least:
        return f"The {name} of {percent(value)} is under the required {bar:g}%."
    return ""


def _why_nothing_was_judged(report: Report) -> str:
    """Return why no mutant was judged, or an empty string if there was nothing to judge."""
    if report.sample:
        return "every mutant of the sample ended in an error"
    if not report.complete:
        return "the run stopped before the first verdict"
    if "for" in report.scope or report.engine.get(IN_OTHER_SHARDS):
        return ""
    if "since" in report.scope:
        # Fail only if the change hides itself. Other ignored code, like docstrings, needs no test.
        changed = changed_lines_of(report, None, None)
        rules = {each.ignored_by for path, each in report.mutants() if changed.holds(path, each)}
        for key in report.engine.get(ADDED_IGNORES, ()):
            if SETTING_RULES[key] in rules:
                return f"the change adds to `{key}`, which hides the changed code"
        return "`no mutate` comments hide the changed code" if "pragma" in rules else ""
    if report.skipped_files:
        return f"{plural(len(report.skipped_files), 'file')} could not be mutated"
    return "all of them are ignored" if report.counts else "there are none"

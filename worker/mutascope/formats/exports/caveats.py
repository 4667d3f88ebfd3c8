"""What a reader must be told, so as not to take a part for the whole."""

from collections.abc import Callable

from mutascope.formats.exports.entries import one_line
from mutascope.report.model import SURVIVORS, Report, Status, total
from mutascope.text import plural

_SCOPES = {
    "since": "Only what has changed since {} was tested.",
    "shard": "This is only shard {}.",
    "id": "Only mutant {} was tested.",
    "files": "The import covers only some of the files.",
}


def caveats(report: Report, quote: Callable[[str], str] = one_line) -> list[str]:
    """Sentences in which all text from the report has passed through `quote`."""
    found = []
    if not report.complete:
        pending = report.counts[Status.PENDING]
        found.append(
            "The run is incomplete" + (f", with {plural(pending, 'mutant')} pending." if pending else ".")
        )
    found += [
        text.format(quote(report.scope[name])) for name, text in _SCOPES.items() if name in report.scope
    ]
    if report.survivors_only and report.score is None:
        found.append("The import does not count its killed mutants, so there is no score.")
    if unlisted := unlisted_survivors(report):
        found.append(f"The import counts {plural(unlisted, 'survivor')} that it does not list.")
    if report.skipped_files:
        found.append(f"{plural(len(report.skipped_files), 'file')} could not be mutated.")
    return found


def unlisted_survivors(report: Report) -> int:
    in_files = sum(total(file.unlisted, SURVIVORS) for file in report.files.values())
    return in_files + total(report.unlisted, SURVIVORS)

"""Prints survivors while a run goes on. A long run prints only the best few."""

import os
import textwrap
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from mutascope.engine.progress import Progress
from mutascope.mutate.generate import Candidate
from mutascope.report import diff
from mutascope.report.lines import Lines
from mutascope.report.model import DETECTED, SURVIVORS, FileReport, Mutant, Report, Status
from mutascope.report.triage.marks import Mark, dismissed, match_report
from mutascope.text import headline, plural, printable

#: How many survivors a run prints.
MOST = 10
#: The limits for each side of a diff, in lines and in characters to a line.
_DIFF_LINES, _DIFF_WIDTH = 4, 200


class SurvivorPrinter(Progress):
    """Prints a survivor at once if it is sure to be among the best, and fills up the rest at the end."""

    def __init__(self, write: Callable[[str], None], project: Path, marks: Sequence[Mark]) -> None:
        self._write, self._marks = write, marks
        #: Marks on files that still exist must not be taken for marks on a renamed file.
        self._marked_files = [
            path for path in {each.path for each in marks} if os.path.exists(project / path)
        ]
        self._lock = threading.Lock()
        self._planned: dict[str, Candidate] = {}
        #: How many survivors of one function may be printed before the end.
        self._per_function = MOST
        self._printed: set[str] = set()
        self._functions: Counter[tuple[str, str]] = Counter()
        self._lines: set[tuple[str, int]] = set()
        #: For each survivor that was printed as provisional and has no verdict yet: whether it had advice.
        self._unconfirmed: dict[str, bool] = {}

    def planned(self, candidates: Sequence[Candidate]) -> None:
        with self._lock:
            self._planned |= {each.mutant.id: each for each in candidates}
            functions = {(each.source.path, each.mutant.function) for each in self._planned.values()}
            self._per_function = max(1, MOST // max(1, len(functions)))

    def provisional(self, mutant: Mutant) -> None:
        with self._lock:
            self._offer(mutant, is_provisional=True)

    def settled(self, mutant: Mutant) -> None:
        with self._lock:
            if mutant.id in self._unconfirmed and mutant.status is not Status.PENDING:
                self._follow_up(mutant, had_advice=self._unconfirmed.pop(mutant.id))
            else:
                self._offer(mutant, is_provisional=False)

    def finish(self, report: Report) -> None:
        """Print the best of the remaining survivors, and say how many are left out."""
        survivors = [
            (path, mutant)
            for path, mutant in report.mutants()
            if mutant.status in SURVIVORS and not mutant.is_dismissed
        ]
        rest = {mutant.id: (path, mutant) for path, mutant in survivors if mutant.id not in self._printed}
        while rest and len(survivors) - len(rest) < MOST:
            path, mutant = min(rest.values(), key=lambda each: self._rank(*each))
            del rest[mutant.id]
            self._print(path, report.files[path].source, mutant, is_provisional=False)
        if rest:
            shown = len(survivors) - len(rest)
            self._write(
                f"Those are {shown} of {plural(len(survivors), 'survivor')}. The report has them all."
            )

    def _rank(self, path: str, mutant: Mutant) -> tuple[bool, int, bool]:
        is_uncovered = mutant.status is not Status.SURVIVED
        return is_uncovered, self._functions[path, mutant.function], (path, mutant.start.line) in self._lines

    def _offer(self, mutant: Mutant, is_provisional: bool) -> None:
        candidate = self._planned.get(mutant.id)
        is_new_survivor = mutant.status in SURVIVORS and mutant.id not in self._printed
        if candidate is None or not is_new_survivor or len(self._printed) >= MOST:
            return
        path, source = candidate.source.path, candidate.source.text
        if len(self._planned) > MOST:
            is_uncovered, in_function, is_line_shown = self._rank(path, mutant)
            # Reused verdicts come first and in source order, so they would take all the places.
            if is_uncovered or in_function >= self._per_function or is_line_shown or mutant.reused:
                return
        alone = Report({path: FileReport(source, [mutant])}, other_files=self._marked_files)
        if not (self._marks and dismissed(match_report(alone, self._marks))):
            self._print(path, source, mutant, is_provisional)

    def _print(self, path: str, source: str, mutant: Mutant, is_provisional: bool) -> None:
        self._printed.add(mutant.id)
        self._functions[path, mutant.function] += 1
        self._lines.add((path, mutant.start.line))
        if is_provisional:
            self._unconfirmed[mutant.id] = bool(mutant.next_step)
        status = f"{mutant.status} (provisional)" if is_provisional else mutant.status
        where = f" in {mutant.function}" if mutant.function else ""
        title = printable(f"{status}  {path}:{mutant.start.line}{where}  {mutant.operator}  {mutant.id}")
        self._write("\n".join([click.style(title, bold=True), *_diff(source, mutant), *_advice(mutant), ""]))

    def _follow_up(self, mutant: Mutant, had_advice: bool) -> None:
        """Say what became of a survivor that was printed as provisional, if there is news."""
        name = f"{self._planned[mutant.id].source.path}:{mutant.start.line}  {mutant.id}"
        if mutant.status in DETECTED:
            by = f" by {mutant.killed_by[0]}" if mutant.killed_by else ""
            self._write(printable(f"Not a survivor after all: {name} was killed{by}.\n"))
        elif mutant.status not in SURVIVORS:
            self._write(printable(f"Not known to survive after all: {name} could not be judged.\n"))
        elif mutant.next_step and not had_advice:
            self._write("\n".join([printable(f"Confirmed: {name}"), *_advice(mutant), ""]))


def _diff(source: str, mutant: Mutant) -> list[str]:
    """Return the changed lines, without their common indent."""
    hunk = diff.hunk(Lines(source), mutant.start, mutant.end, mutant.replacement, _DIFF_WIDTH)
    _, olds, news = diff.differing(hunk.old_lines, hunk.new_lines)
    lines = textwrap.dedent("\n".join(line.rstrip() for line in olds + news)).split("\n")
    rows = []
    for sign, colour, side in (("-", "red", lines[: len(olds)]), ("+", "green", lines[len(olds) :])):
        texts = [headline(f"{sign} {line}", 3 * _DIFF_WIDTH) for line in side[:_DIFF_LINES]]
        texts += [f"{sign} ..."] if len(side) > _DIFF_LINES else []
        rows += [click.style(printable(f"  {text}"), fg=colour) for text in texts]
    return rows


def _advice(mutant: Mutant) -> list[str]:
    summary = mutant.evidence.get("summary", "") if mutant.evidence else ""
    lines = [f"  Cause: {mutant.cause}. {summary}".rstrip()] if mutant.cause else []
    lines += [f"  Next step: {mutant.next_step}"] if mutant.next_step else []
    lines += [f"  {mutant.reason}"] if mutant.reason else []
    return list(map(printable, lines))

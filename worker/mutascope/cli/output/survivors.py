"""Prints survivors while a run goes on. A long run prints only the best few."""

import os
import textwrap
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from mutascope.cli.output.mutant import values_table
from mutascope.engine.progress import Progress
from mutascope.mutate.generate import Candidate
from mutascope.report import diff
from mutascope.report.lines import Lines
from mutascope.report.model import DETECTED, SURVIVORS, FileReport, Mutant, Report, Status
from mutascope.report.priority import priority, survivor_rank
from mutascope.report.triage.marks import Mark, dismissed, match_report
from mutascope.report.wording import STATUS_LABELS
from mutascope.text import headline, plural, printable

#: How many survivors a run prints.
MOST = 10
#: A survivor waits this many seconds for its diagnosis. Then it is printed without, and again with it. A long
#: run does that only for so many, and prints none of less than this priority before its end.
_PATIENCE, _MOST_EARLY, _LEAST_EARLY = 2.0, 3, 0.4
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
        #: The printed survivors that are still provisional, and those whose advice is still to come.
        self._unconfirmed: set[str] = set()
        self._unexplained: set[str] = set()
        #: For each survivor that waits for its diagnosis, the timer that would print it without one.
        self._timers: dict[str, threading.Timer] = {}

    def planned(self, candidates: Sequence[Candidate]) -> None:
        with self._lock:
            self._planned |= {each.mutant.id: each for each in candidates}
            functions = {(each.source.path, each.mutant.function) for each in self._planned.values()}
            self._per_function = max(1, MOST // max(1, len(functions)))

    def provisional(self, mutant: Mutant) -> None:
        self._take(mutant, is_provisional=True)

    def settled(self, mutant: Mutant) -> None:
        self._take(mutant, is_provisional=False)

    def finish(self, report: Report) -> None:
        """Print the best of the remaining survivors, and say how many are left out."""
        with self._lock:
            while self._timers:
                self._timers.popitem()[1].cancel()
        survivors = [
            (path, mutant)
            for path, mutant in report.mutants()
            if mutant.status in SURVIVORS and not mutant.is_dismissed
        ]
        rest = {mutant.id: (path, mutant) for path, mutant in survivors if mutant.id not in self._printed}
        while rest and len(survivors) - len(rest) < MOST:
            path, mutant = min(rest.values(), key=lambda each: self._rank(*each))
            del rest[mutant.id]
            self._print(path, report.files[path].source, mutant, _advice(mutant))
        if rest:
            shown = len(survivors) - len(rest)
            self._write(
                f"Those are {shown} of {plural(len(survivors), 'survivor')}. The report has them all."
            )

    def _rank(self, path: str, mutant: Mutant) -> float:
        """Each survivor that is printed halves the weight of the others in its function, and on its line."""
        repeats = self._functions[path, mutant.function] + ((path, mutant.start.line) in self._lines)
        return survivor_rank(mutant) * 0.5**repeats

    def _take(self, mutant: Mutant, is_provisional: bool) -> None:
        with self._lock:
            timer = self._timers.pop(mutant.id, None)
            if timer:
                timer.cancel()
            if mutant.id in self._printed:
                self._follow_up(mutant, is_provisional)
            elif _is_preliminary(mutant):
                self._hold(replace(mutant), is_provisional)
            elif not timer or is_provisional or len(self._planned) <= MOST:
                self._offer(mutant, is_provisional, MOST)

    def _hold(self, mutant: Mutant, is_provisional: bool) -> None:
        most = MOST if len(self._planned) <= MOST else _MOST_EARLY

        def give_up_waiting() -> None:
            with self._lock:
                if self._timers.get(mutant.id) is timer:
                    self._offer(mutant, is_provisional, most)

        timer = self._timers[mutant.id] = threading.Timer(_PATIENCE, give_up_waiting)
        timer.daemon = True
        if len(self._printed) < most:
            timer.start()

    def _offer(self, mutant: Mutant, is_provisional: bool, most: int) -> None:
        candidate = self._planned.get(mutant.id)
        if candidate is None or mutant.status not in SURVIVORS or len(self._printed) >= most:
            return
        path, source = candidate.source.path, candidate.source.text
        if len(self._planned) > MOST:
            is_repeat = self._functions[path, mutant.function] >= self._per_function
            is_repeat |= (path, mutant.start.line) in self._lines
            # Reused verdicts come first and in source order, so they would take all the places.
            if is_repeat or mutant.reused or priority(mutant) < _LEAST_EARLY:
                return
        alone = Report({path: FileReport(source, [mutant])}, other_files=self._marked_files)
        if self._marks and dismissed(match_report(alone, self._marks)):
            return
        advice = [] if _is_preliminary(mutant) else _advice(mutant)
        if is_provisional:
            self._unconfirmed.add(mutant.id)
        if not (advice and mutant.next_step):
            self._unexplained.add(mutant.id)
        self._print(path, source, mutant, advice)

    def _print(self, path: str, source: str, mutant: Mutant, advice: list[str]) -> None:
        self._printed.add(mutant.id)
        self._functions[path, mutant.function] += 1
        self._lines.add((path, mutant.start.line))
        status = STATUS_LABELS[mutant.status] + (" (provisional)" if mutant.id in self._unconfirmed else "")
        where = f" in {mutant.function}" if mutant.function else ""
        title = printable(f"{status}  {path}:{mutant.start.line}{where}  {mutant.operator}  {mutant.id}")
        self._write("\n".join([click.style(title, bold=True), *_diff(source, mutant), *advice, ""]))

    def _follow_up(self, mutant: Mutant, is_provisional: bool) -> None:
        """Say what has become of a printed survivor, if there is news."""
        source = self._planned[mutant.id].source
        name = f"{source.path}:{mutant.start.line}  {mutant.id}"
        is_decided = (
            mutant.id in self._unconfirmed and not is_provisional and mutant.status is not Status.PENDING
        )
        if is_decided:
            self._unconfirmed.remove(mutant.id)
        if mutant.status in SURVIVORS:
            if mutant.id in self._unexplained and mutant.next_step and not _is_preliminary(mutant):
                self._unexplained.remove(mutant.id)
                title = click.style(printable(f"Diagnosed  {name}"), bold=True)
                self._write("\n".join([title, *_diff(source.text, mutant), *_advice(mutant), ""]))
        elif is_decided and mutant.status in DETECTED:
            by = f" by {mutant.killed_by[0]}" if mutant.killed_by else ""
            self._write(printable(f"Not a survivor after all: {name} was killed{by}.\n"))
        elif is_decided:
            self._write(printable(f"Not known to survive after all: {name} has no verdict.\n"))


def _is_preliminary(mutant: Mutant) -> bool:
    return bool(mutant.evidence and mutant.evidence.get("isPreliminary"))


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
    lines += values_table(mutant)
    lines += [f"  Next step: {mutant.next_step}"] if mutant.next_step else []
    lines += [f"  {mutant.reason}"] if mutant.reason else []
    return list(map(printable, lines))

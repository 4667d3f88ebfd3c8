"""Shows a run's progress, as a bar on a terminal and as plain lines elsewhere."""

import contextlib
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from time import monotonic

import click
from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from mutascope.engine.progress import Progress
from mutascope.mutate.generate import Candidate
from mutascope.report.model import Mutant, Status
from mutascope.report.wording import survivors_text
from mutascope.text import duration, printable

_LINE_SECONDS, _SILENT_SECONDS = 15, 30


class Display(Progress):
    """Counts the run's mutants, and passes the plan and the verdicts on to its `listeners`."""

    def __init__(self) -> None:
        self.pytest_output = ""
        self.listeners: list[Progress] = []
        #: The ids of the mutants that have passed their likeliest tests and have no verdict yet.
        self.unconfirmed: set[str] = set()
        self._stdout = sys.stdout
        self._lock = threading.RLock()
        self._ids: set[str] = set()
        self._statuses: dict[str, Status] = {}
        self._counts: Counter[str] = Counter()
        # A pass tests mutants against one part of the suite under one seed, so a mutant may be in several.
        self._passes = self._pass_total = self._pass_done = 0
        #: When this pass began, and how many mutants have had their first result in it.
        self._began, self._first_results = monotonic(), 0

    def print_result(self, text: str) -> None:
        """Print lasting text, which may have colours, to stdout."""
        with contextlib.suppress(OSError):  # a closed pipe must not abort the run
            click.echo(text, file=self._stdout)

    def planned(self, candidates: Sequence[Candidate]) -> None:
        with self._lock:
            self._ids.update(each.mutant.id for each in candidates)
        for listener in self.listeners:
            listener.planned(candidates)

    def expect(self, count: int) -> None:
        with self._lock:
            self._passes += 1
            self._pass_total, self._pass_done = count, 0
            self._began, self._first_results = monotonic(), 0

    def verdict(self, status: Status) -> None:
        with self._lock:
            self._pass_done += 1
            self._counted()

    def provisional(self, mutant: Mutant) -> None:
        for listener in self.listeners:
            listener.provisional(mutant)
        with self._lock:
            self._forget(mutant)
            self.unconfirmed.add(mutant.id)
            self._counted()

    def settled(self, mutant: Mutant) -> None:
        for listener in self.listeners:
            listener.settled(mutant)
        with self._lock:
            self._forget(mutant)
            if mutant.status is not Status.PENDING:
                self._statuses[mutant.id] = mutant.status
                self._counts[mutant.status] += 1
            self._counted()

    def output(self, text: str) -> None:
        self.pytest_output = text

    def _forget(self, mutant: Mutant) -> None:
        """Take a mutant's previous result out of the counts, to make way for a new one."""
        self._ids.add(mutant.id)
        if mutant.id in self._statuses:
            self._counts[self._statuses.pop(mutant.id)] -= 1
        elif mutant.id in self.unconfirmed:
            self.unconfirmed.remove(mutant.id)
        elif not mutant.reused and mutant.status is not Status.NO_COVERAGE:  # those take no time
            self._first_results += 1

    def _counted(self) -> None:
        """Called with the lock held, after the counts have changed."""

    def _status(self) -> str:
        with self._lock:
            done, total, provisional = len(self._statuses), len(self._ids), len(self.unconfirmed)
            parts = [f"{done:,}/{total:,} mutants", survivors_text(self._counts)]
            if provisional:
                parts.append(f"{provisional:,} provisional")
            # The overall counts may stand still for a whole pass, as under the first of several seeds.
            if 0 < self._pass_done < self._pass_total and not self._first_results:
                parts.append(f"{self._pass_done:,}/{self._pass_total:,} in this pass")
            untried = total - done - provisional
            if untried and self._first_results:
                left = duration((monotonic() - self._began) / self._first_results * untried)
                # Provisional survivors still have to meet the rest of the suite, whose time is unknown.
                parts.append(f"at least {left} left" if provisional else f"about {left} left")
            return ", ".join(parts)


class _Lines(Display):
    _printed, _tenths, _test, _last_status = 0.0, 0, "", ""

    def stage(self, text: str) -> None:
        self._printed, self._test = monotonic(), ""
        _say(text)

    def detail(self, text: str) -> None:
        self._test = text

    def forecast(self, text: str) -> None:
        _say(printable(text))

    def print_while_silent(self, ended: threading.Event) -> None:
        """Print a line now and then, so that no user or CI service takes a slow suite for a hang."""
        while not ended.wait(_SILENT_SECONDS):
            if monotonic() - self._printed >= _SILENT_SECONDS:
                _say(printable(f"Still running {self._test or 'tests'}"))

    def expect(self, count: int) -> None:
        with self._lock:
            super().expect(count)
            self._test = ""
            if count:
                self._print_status()

    def _counted(self) -> None:
        if not self._passes:  # only reused verdicts so far
            return
        waited, is_done = monotonic() - self._printed, len(self._statuses) == len(self._ids)
        if is_done or waited > _LINE_SECONDS or (self._tenths_done() > self._tenths and waited > 1):
            self._print_status()

    def _tenths_done(self) -> int:
        return 10 * (len(self._statuses) + len(self.unconfirmed)) // max(1, len(self._ids))

    def _print_status(self) -> None:
        status = self._status()
        if status != self._last_status:
            self._printed, self._tenths, self._last_status = monotonic(), self._tenths_done(), status
            _say(status)


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed pipe must not abort the run
        click.echo(text, err=True)


class _Bar(Display):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console
        self._stage: str | None = "Starting"
        self._detail = ""
        self._spinner = Spinner("dots")

    def print_result(self, text: str) -> None:
        if self._stdout.isatty():
            self._print_above(Text("\n").join(map(Text.from_ansi, text.split("\n"))))
        else:
            super().print_result(text)

    def forecast(self, text: str) -> None:
        self._print_above(Text(printable(text)))

    def _print_above(self, text: Text) -> None:
        with contextlib.suppress(OSError):  # the terminal may have been closed
            self._console.print(text, soft_wrap=True)

    def stage(self, text: str) -> None:
        self._stage, self._detail = text, ""

    def detail(self, text: str) -> None:
        self._detail = printable(text).replace("\n", " ")

    def expect(self, count: int) -> None:
        super().expect(count)
        self._stage = None

    def __rich__(self) -> RenderableType:
        row, stage = Table.grid(padding=(0, 1)), self._stage
        if stage is None:
            bar = ProgressBar(len(self._ids) or 1, len(self._statuses), width=24)
            row.add_row(self._spinner, bar, Text(self._status()))
        else:
            row.add_column(width=1)
            row.add_row(self._spinner, Text.assemble(stage, " ", (self._detail, "dim"), no_wrap=True))
            if self._passes:
                row.add_row("", Text(self._status(), no_wrap=True))
        return row


@contextlib.contextmanager
def progress() -> Iterator[Display]:
    console = Console(stderr=True)
    shown = _Bar(console) if sys.stderr.isatty() and not console.is_dumb_terminal else _Lines()
    with contextlib.ExitStack() as stack:
        if isinstance(shown, _Bar):
            stack.enter_context(Live(shown, console=console, transient=True, refresh_per_second=8))
        else:
            ended = threading.Event()
            threading.Thread(target=shown.print_while_silent, args=(ended,), daemon=True).start()
            stack.callback(ended.set)
        yield shown
    if shown.pytest_output:
        click.echo(printable(shown.pytest_output))

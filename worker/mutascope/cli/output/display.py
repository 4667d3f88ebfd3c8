"""Shows a run's progress, as a bar on a terminal and as plain lines elsewhere."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from time import monotonic

import click
from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from mutascope.engine.progress import Progress
from mutascope.report.model import SURVIVORS, Status
from mutascope.text import duration, printable

_LINE_SECONDS, _SILENT_SECONDS = 15, 30


class _Counting(Progress):
    def __init__(self) -> None:
        self.pytest_output = ""
        self._lock = threading.Lock()
        self._total = self._done = self._survivors = 0
        self._began = monotonic()

    def expect(self, count: int) -> None:
        self._total, self._done, self._survivors, self._began = count, 0, 0, monotonic()

    def verdict(self, status: Status) -> None:
        with self._lock:
            self._done += 1
            self._survivors += status in SURVIVORS

    def output(self, text: str) -> None:
        self.pytest_output = text

    def _status(self) -> str:
        text = f"{self._done:,}/{self._total:,} mutants, {self._survivors:,} survived"
        if 0 < self._done < self._total:
            left = (monotonic() - self._began) / self._done * (self._total - self._done)
            text += f", about {duration(left)} left"
        return text


class _Lines(_Counting):
    _printed, _tenths, _test = 0.0, 0, ""

    def stage(self, text: str) -> None:
        self._printed, self._test = monotonic(), ""
        _say(text)

    def detail(self, text: str) -> None:
        self._test = text

    def print_while_silent(self, ended: threading.Event) -> None:
        """Print a line now and then, so that no user or CI service takes a slow suite for a hang."""
        while not ended.wait(_SILENT_SECONDS):
            if monotonic() - self._printed >= _SILENT_SECONDS:
                _say(printable(f"Still running {self._test or 'tests'}"))

    def expect(self, count: int) -> None:
        super().expect(count)
        self._printed, self._tenths, self._test = monotonic(), 0, ""
        if count:
            _say(self._status())

    def verdict(self, status: Status) -> None:
        super().verdict(status)
        waited, tenths = monotonic() - self._printed, 10 * self._done // self._total
        if self._done == self._total or waited > _LINE_SECONDS or (tenths > self._tenths and waited > 1):
            self._printed, self._tenths = monotonic(), tenths
            _say(self._status())


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed pipe must not abort the run
        click.echo(text, err=True)


class _Bar(_Counting):
    def __init__(self) -> None:
        super().__init__()
        self._stage: str | None = "Starting"
        self._detail = ""
        self._spinner = Spinner("dots")

    def stage(self, text: str) -> None:
        self._stage, self._detail = text, ""

    def detail(self, text: str) -> None:
        self._detail = printable(text).replace("\n", " ")

    def expect(self, count: int) -> None:
        super().expect(count)
        self._stage = None

    def __rich__(self) -> RenderableType:
        row = Table.grid(padding=(0, 1))
        if self._stage is None:
            bar = ProgressBar(self._total or 1, self._done, width=24)
            row.add_row(self._spinner, bar, Text(self._status()))
        else:
            row.add_column(width=1)
            row.add_row(self._spinner, Text.assemble(self._stage, " ", (self._detail, "dim"), no_wrap=True))
        return row


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    shown = _Bar() if sys.stderr.isatty() and not console.is_dumb_terminal else _Lines()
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

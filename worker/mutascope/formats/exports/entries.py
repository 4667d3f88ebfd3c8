"""What all exports read from a report: its mutants, its checks, and the caveats for a partial run."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mutascope.report.diff import MutantHunk, hunk, marked_lines, shared_ends
from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import SURVIVORS, Lack, Mutant, Position, Report, Status, estimate_text, total
from mutascope.report.priority import survivor_rank
from mutascope.report.sections.evidence import ValuePair
from mutascope.report.sections.findings import LINT_SCOPE
from mutascope.text import digest_of, plural, printable

#: How many characters are kept of the changed code, and of the rest of its line on each side.
_CODE, _MARGIN = 1000, 120


def digest(*parts: object) -> str:
    return digest_of(*parts)[:32]


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


class Excerpts:
    def __init__(self, text: str) -> None:
        self._source = Lines(text)

    def old(self, mutant: Mutant) -> str:
        """The code that the mutant replaces."""
        low, high = self._source.offset(mutant.start), self._source.offset(mutant.end)
        return clipped(self._source.text[low : min(high, low + _CODE + 1)], _CODE)

    def diff(self, mutant: Mutant) -> list[str]:
        """The changed lines, each after "-" or "+"."""
        change = hunk(self._source, mutant.start, mutant.end, mutant.replacement, limit=_CODE + 1)
        before = change.before if len(change.before) <= _MARGIN else "…" + change.before[-_MARGIN:]
        old, new = clipped(change.old, _CODE), clipped(change.new, _CODE)
        shortened = MutantHunk(change.first_line, before, old, new, clipped(change.after, _MARGIN))
        return [row.rstrip("\r\n") for row in marked_lines(self._source, shortened, context=0)]

    def anchor(self, position: Position) -> tuple[str, int]:
        """Identifies a position by its line's text, so moving or indenting the line changes nothing."""
        name, indent = self._line_names[min(position.line, len(self._line_names)) - 1]
        return name, position.column - indent

    @cached_property
    def _line_names(self) -> list[tuple[str, int]]:
        seen: Counter[str] = Counter()
        names = []
        for line in self._source.lines:
            code = line.strip()
            seen[code] += 1
            names.append((digest(code, seen[code]), len(line) - len(line.lstrip())))
        return names


SENTENCE_WIDTH = 500
_CODE_WIDTH, _HUNK_WIDTH = 80, 4000


def one_line(text: str, width: int = 200) -> str:
    return printable(clipped(" ".join(text[: 20 * width].split()), width))


@dataclass
class ExportedMutant:
    path: str
    mutant: Mutant
    #: None unless both the source and the mutant's exact position in it are known.
    source: Excerpts | None
    #: An id that is unique within the report, and stays the same when lines move.
    fingerprint: str = ""

    def __post_init__(self) -> None:
        if Lack.LINE in self.mutant.lacks or Lack.COLUMNS in self.mutant.lacks:
            self.source = None

    @property
    def line(self) -> int | None:
        return None if Lack.LINE in self.mutant.lacks else self.mutant.start.line

    @property
    def place(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"

    @property
    def operator(self) -> str:
        return "" if Lack.OPERATOR in self.mutant.lacks else one_line(self.mutant.operator, 100)

    @property
    def diff(self) -> list[str]:
        """Lines that each start with " ", "-" or "+". Empty if the edit is not known."""
        if self.source and Lack.REPLACEMENT not in self.mutant.lacks:
            lines = self.source.diff(self.mutant)
        else:
            lines = [line.rstrip("\r\n") for line in split_lines(clipped(self.mutant.hunk, _HUNK_WIDTH))]
        return [printable(line if line.startswith((" ", "-", "+")) else " " + line) for line in lines]

    @cached_property
    def change(self) -> str:
        """The edit in a few words. Empty if it is not known."""
        mutant = self.mutant
        has_replacement = Lack.REPLACEMENT not in mutant.lacks
        if self.source and has_replacement:
            return _edit(self.source.old(mutant), mutant.replacement)
        old, new = self._side("-"), self._side("+")
        if old or new:
            return _edit(old, new)
        if mutant.description:
            return one_line(mutant.description)
        if has_replacement and mutant.replacement.strip():
            return f"changed to {_quoted(mutant.replacement)}"
        return f"{_quoted(self.source.old(mutant))} changed" if self.source else ""

    @property
    def summary(self) -> str:
        """The summary of the evidence for the mutant's cause."""
        return str((self.mutant.evidence or {}).get("summary", ""))

    @property
    def values(self) -> list[ValuePair]:
        """The values that the mutant changed, cut to a size that any format can show."""
        pairs = (self.mutant.evidence or {}).get("values", [])[:3]
        return [
            ValuePair(
                at=one_line(each["at"], 20),
                name=one_line(each["name"]),
                original=one_line(each["original"], 80),
                mutant=one_line(each["mutant"], 80),
            )
            for each in pairs
        ]

    @property
    def message(self) -> str:
        """Describes a survivor in a few sentences."""
        mutant = self.mutant
        is_uncovered = mutant.status is Status.NO_COVERAGE
        opening = "No test runs this mutant" if is_uncovered else "This mutant survived"
        if mutant.function:
            opening += f" in {one_line(mutant.function)}"
        sentences = [f"{opening}: {self.change}." if self.change else f"{opening}."]
        if mutant.cause:
            sentences.append(f"Cause: {one_line(mutant.cause)}.")
        if self.summary:
            sentences.append(one_line(self.summary, SENTENCE_WIDTH))
        if mutant.next_step:
            sentences.append(f"Next step: {one_line(mutant.next_step, SENTENCE_WIDTH)}")
        if self.line is None:
            sentences.append("Its line is not known.")
        return " ".join([*sentences, f"Id: {one_line(mutant.id, 100)}"])

    @property
    def dismissal(self) -> str:
        """Says who set the survivor aside in triage and why. It is empty for any other mutant."""
        triage = self.mutant.triage
        if not (triage and self.mutant.is_dismissed):
            return ""
        said = f"Marked as {triage.state}" + (f" by {one_line(triage.by)}" if triage.by else "")
        return said + (f": {one_line(triage.note, SENTENCE_WIDTH)}" if triage.note else "")

    def _side(self, sign: str) -> str:
        return " ".join(line[1:].strip() for line in split_lines(self.mutant.hunk) if line[0] == sign)

    def content(self) -> tuple[object, ...]:
        """Returns what distinguishes the mutant within its file, without using its id or line number."""
        mutant = self.mutant
        if self.source:
            place = self.source.anchor(mutant.start)
            return place, *("".join(code.split()) for code in (self.source.old(mutant), mutant.replacement))
        changed = self._side("-"), self._side("+")
        # Context lines can change while the mutant does not, so they are used only if the edit is unknown.
        return mutant.function, changed if any(changed) else (self.change, self._side(" "))


def _quoted(code: str) -> str:
    return f"`{one_line(code, _CODE_WIDTH)}`"


def _edit(old: str, new: str) -> str:
    if not new.strip():
        return f"{_quoted(old)} removed"
    if len(old) > _CODE_WIDTH:  # shortening must not cut off the part that differs
        shared = shared_ends(old, new)[0]
        if shared > _CODE_WIDTH // 2:
            old, new = ("…" + code[shared - _CODE_WIDTH // 4 :] for code in (old, new))
    return f"{_quoted(old)} changed to {_quoted(new)}" if old.strip() else f"{_quoted(new)} inserted"


def file_entries(report: Report, path: str) -> list[ExportedMutant]:
    """Returns all mutants of a file in source order, each with its fingerprint."""
    file = report.files[path]
    source = None if file.partial else Excerpts(file.source)
    repeats: Counter[str] = Counter()
    entries = []
    # Number killed mutants too, so that killing one of several duplicates changes no other fingerprint.
    for mutant in sorted(file.mutants, key=lambda mutant: mutant.start):
        entry = ExportedMutant(path, mutant, source)
        # Our own ids survive edits. Other tools renumber their mutants in each run.
        key = digest(path, entry.operator, entry.content()) if report.tool else digest(path, mutant.id)
        repeats[key] += 1
        entry.fingerprint = key if repeats[key] == 1 else digest(key, repeats[key])
        entries.append(entry)
    return entries


def survivors(report: Report) -> list[ExportedMutant]:
    """Returns first those that are likeliest to matter, since a format may have a size limit."""
    paths = [path for path, file in report.files.items() if file.survivors]
    entries = (entry for path in sorted(paths) for entry in file_entries(report, path))
    found = (entry for entry in entries if entry.mutant.status in SURVIVORS)
    return sorted(found, key=lambda entry: survivor_rank(entry.mutant))


GOLDEN = "golden"


class ExportedCheck(NamedTuple):
    #: `golden`, or the optimizer's name with its suite and device.
    group: str
    name: str
    status: str
    message: str


def golden_checks(report: Report) -> Iterator[ExportedCheck]:
    for case in report.golden:
        yield ExportedCheck(GOLDEN, case.title or "unnamed", case.status, case.message)


def optimizer_checks(report: Report) -> Iterator[ExportedCheck]:
    for target in report.optimizers:
        for check in target.checks:
            # The waiver comes first, since some formats keep only the start of a message.
            labelled = ("Waived: ", check.waived), ("", check.message), ("Effect: ", check.effect)
            message = "\n".join(label + text for label, text in labelled if text)
            yield ExportedCheck(target.title, check.name or "unnamed", check.status, message)


_SCOPES = {
    "since": "Only what has changed since {} was tested.",
    "shard": "This is only shard {}.",
    "id": "Only mutant {} was tested.",
    "mutate": "Some files were mutated only in part: {}.",
    "files": "The import covers only some of the files.",
}


def caveats(report: Report, quote: Callable[[str], str] = one_line) -> list[str]:
    """Returns sentences on what the report leaves out. All text from the report goes through `quote`."""
    found = []
    if size := report.sample:
        estimate = report.estimate
        with_score = f" The score is {estimate_text(estimate)}." if estimate else ""
        found.append(f"The run tested a sample of {plural(size, 'mutant')}.{with_score}")
    elif not report.complete:
        pending = report.counts[Status.PENDING]
        with_pending = f", with {plural(pending, 'mutant')} not tested yet" if pending else ""
        found.append(f"The run is incomplete{with_pending}.")
    found += [
        text.format(quote(report.scope[name])) for name, text in _SCOPES.items() if name in report.scope
    ]
    if report.survivors_only and report.score is None:
        found.append("The import does not count its killed mutants, so there is no score.")
    if unlisted := unlisted_survivors(report):
        found.append(f"The import counts {plural(unlisted, 'survivor')} that it does not list.")
    if report.skipped_files:
        verb = "read" if report.scope == LINT_SCOPE else "mutated"
        found.append(f"{plural(len(report.skipped_files), 'file')} could not be {verb}.")
    return found


def unlisted_survivors(report: Report) -> int:
    in_files = sum(total(file.unlisted, SURVIVORS) for file in report.files.values())
    return in_files + total(report.unlisted, SURVIVORS)

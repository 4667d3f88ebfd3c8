"""One page of a comparison: for each file its own diff, with the survivors that changed in their places."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy.orm import Session

from mutascope.report.comparison import Change, Entry, FileChanges
from mutascope.report.model import SURVIVORS, Mutant
from mutascope_server.pages.annotated import Coloured, Diff, diffs
from mutascope_server.pages.code_diff import CodeDiff
from mutascope_server.pages.paging import Page
from mutascope_server.store import queries
from mutascope_server.store.tables import File, Run

PER_PAGE = 100
#: Rows of changed code away from any survivor: of one file among others, of a page, and of a file by itself.
ROWS_A_FILE, ROWS_A_PAGE, ROWS_ALONE = 150, 1000, 6000
#: How many files are shown that have changed without any survivor doing so.
QUIET_FILES = 10


class Card(NamedTuple):
    entry: Entry
    diff: Diff


@dataclass(eq=False)
class Section:
    changes: FileChanges
    old: File | None
    new: File | None
    entries: list[Entry] = field(default_factory=list)
    #: None where an import lacks the source.
    code: CodeDiff | None = None
    #: For the base and the head, by line. Without `code`, all are at 0.
    cards: tuple[dict[int, list[Card]], ...] = field(
        default_factory=lambda: (defaultdict(list), defaultdict(list))
    )

    @property
    def is_edited(self) -> bool:
        if self.old and self.new:
            is_known = not (self.old.partial or self.new.partial)
            return is_known and (self.old.path, self.old.source_hash) != (self.new.path, self.new.source_hash)
        return bool(self.changes.counts[Change.NEW] + self.changes.counts[Change.REMOVED])


class Changes:
    def __init__(self, session: Session, base: Run, head: Run, files: Sequence[FileChanges]) -> None:
        self._session, self._runs = session, (base, head)
        olds, news = ({file.path: file for file in queries.files(session, run)} for run in self._runs)
        self.all = [
            Section(each, olds.get(each.base_path or ""), news.get(each.head_path or "")) for each in files
        ]

    def paged(self, wanted: Collection[Change], number: int, with_quiet: bool) -> tuple[Page, list[Section]]:
        sizes = [sum(map(self._listed(each.changes).get, wanted, [0] * len(wanted))) for each in self.all]
        page, passed, shown = Page.nearest(number, PER_PAGE, sum(sizes)), 0, []
        unread: list[tuple[File, int]] = []
        skipped = 0
        for section, size in zip(self.all, sizes, strict=True):
            low, high = max(0, page.offset - passed), min(size, page.offset + page.size - passed)
            passed += size
            if low >= high:
                continue
            shown.append(section)
            if section.changes.unread and section.new:
                unread.append((section.new, high))
                skipped += low
            else:
                section.entries = [each for each in section.changes.entries if each.change in wanted][
                    low:high
                ]
        self._read_unchanged(shown, unread, skipped)
        if with_quiet and page.number == page.last:
            quiet = (each for each, size in zip(self.all, sizes, strict=True) if not size)
            shown += [each for each in quiet if each.is_edited][:QUIET_FILES]
        return page, shown

    @staticmethod
    def _listed(file: FileChanges) -> dict[str, int]:
        counts = file.counts
        return counts | {Change.UNKNOWN: counts[Change.UNKNOWN] - file.unlisted}

    def _read_unchanged(self, shown: list[Section], counts: list[tuple[File, int]], skipped: int) -> None:
        """Of the files that were only counted. Just the first may start late, and the last end early."""
        limit = sum(count for _, count in counts) - skipped
        found = dict(
            queries.mutants_across(self._session, self._runs[1], counts, SURVIVORS, skipped, limit).found
        )
        for section in shown:
            if section.new and section.new in found:
                section.entries = [Entry(Change.UNCHANGED, each, each) for each in found[section.new]]

    def fill(self, shown: list[Section], is_split: bool) -> None:
        texts = queries.sources(
            self._session, [file for each in shown for file in (each.old, each.new) if file]
        )
        tested = [self._with_tests(shown, side) for side in (0, 1)]
        room = ROWS_A_PAGE
        for section in shown:
            files = section.old, section.new
            sides = [Coloured(texts[file] if file else "", file.language if file else "") for file in files]
            has_code = not any(file and file.partial for file in files)
            for entry in section.entries:
                base, head = (
                    each and own.get(each.id, each) for each, own in zip(entry[1:], tested, strict=True)
                )
                side, mutant = (1, head) if head else (0, base)
                file = files[side]
                assert mutant and file
                diff = (
                    diffs("", [mutant], file.language, True)[0] if file.partial else sides[side].diff(mutant)
                )
                line = min(mutant.start.line, sides[side].count) if has_code else 0
                section.cards[side][line].append(Card(Entry(entry.change, base, head), diff))
            if has_code:
                section.code = CodeDiff(sides[0], sides[1], is_split)
                # That one run lacks a file need not mean that it was added or deleted.
                most = min(room, ROWS_A_FILE) if len(self.all) > 1 else ROWS_ALONE
                lines = (section.cards[side].keys() - {0} for side in (0, 1))
                room -= section.code.unfold(next(lines), next(lines), most if section.is_edited else 0)

    def _with_tests(self, shown: list[Section], side: int) -> dict[str, Mutant]:
        """A comparison is made without them."""
        ids = [mutant.id for each in shown for entry in each.entries if (mutant := entry[1:][side])]
        files = filter(None, ((each.old, each.new)[side] for each in shown))
        return queries.with_ids(self._session, self._runs[side], files, ids)

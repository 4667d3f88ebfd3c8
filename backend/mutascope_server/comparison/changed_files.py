"""Builds one page of a comparison: each file's diff, with the changed survivors at their lines."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy.orm import Session

from mutascope.report.comparison import Change, FileChanges, SurvivorChange
from mutascope.report.model import SURVIVORS
from mutascope_server.comparison.code_diff import CodeDiff
from mutascope_server.runs import queries
from mutascope_server.runs.pages.annotated_source import ColouredSource, MutantDiff, diffs
from mutascope_server.runs.queries import ChosenMutants
from mutascope_server.runs.tables import FileRow, Run
from mutascope_server.web.paging import ListPage, nearest_page

PER_PAGE = 50
#: Limits on diff rows that are near no survivor: per file, per page, and for a file shown by itself.
ROWS_A_FILE, ROWS_A_PAGE, ROWS_ALONE = 150, 1000, 6000
#: The most files to show that have changed code but no changed survivor.
QUIET_FILES = 10


class ChangeCard(NamedTuple):
    entry: SurvivorChange
    diff: MutantDiff


@dataclass(eq=False)
class FileSection:
    changes: FileChanges
    old: FileRow | None
    new: FileRow | None
    entries: list[SurvivorChange] = field(default_factory=list)
    #: None if an imported run lacks the source.
    code: CodeDiff | None = None
    #: The cards by line number. Without `code`, all are at line 0.
    old_cards: dict[int, list[ChangeCard]] = field(default_factory=lambda: defaultdict(list))
    new_cards: dict[int, list[ChangeCard]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_edited(self) -> bool:
        if self.old and self.new:
            is_known = not (self.old.partial or self.new.partial)
            return is_known and (self.old.path, self.old.source_hash) != (self.new.path, self.new.source_hash)
        # A file in only one run may just be out of scope. It is edited if it has new or removed survivors.
        return bool(self.changes.counts[Change.NEW] + self.changes.counts[Change.REMOVED])


class ChangedFiles:
    def __init__(self, session: Session, base: Run, head: Run, files: Sequence[FileChanges]) -> None:
        self._session, self._base, self._head = session, base, head
        olds, news = ({file.path: file for file in queries.files(session, run)} for run in (base, head))
        self.all = [
            FileSection(each, olds.get(each.base_path or ""), news.get(each.head_path or ""))
            for each in files
        ]

    def paged(
        self, wanted: Collection[Change], number: int, with_quiet: bool
    ) -> tuple[ListPage[None], list[FileSection]]:
        sizes = [_listed(each.changes, wanted) for each in self.all]
        page, passed, shown = nearest_page(number, PER_PAGE, sum(sizes)), 0, []
        unread: dict[FileSection, range] = {}
        for section, size in zip(self.all, sizes, strict=True):
            part = range(max(0, page.offset - passed), min(size, page.offset + page.size - passed))
            passed += size
            if part:
                shown.append(section)
                entries = [each for each in section.changes.entries if each.change in wanted]
                section.entries = entries[part.start : part.stop]
                if section.changes.unread:
                    unread[section] = part
        self._read_unchanged(unread)
        if with_quiet and page.number == page.last:
            quiet = (each for each, size in zip(self.all, sizes, strict=True) if not size)
            shown += [each for each in quiet if each.is_edited][:QUIET_FILES]
        return page, shown

    def _read_unchanged(self, parts: Mapping[FileSection, range]) -> None:
        """Load the shown survivors of identical files, which the comparison only counted."""
        sections = {each.new: each for each in parts if each.new}
        chosen = ChosenMutants({file: parts[each].stop for file, each in sections.items()}, SURVIVORS)
        offset, limit = sum(part.start for part in parts.values()), sum(map(len, parts.values()))
        for file, mutants in chosen.read(self._session, self._head, offset, limit).items():
            sections[file].entries = [SurvivorChange(Change.UNCHANGED, each, each) for each in mutants]

    def fill(self, shown: list[FileSection], is_split: bool) -> None:
        olds, news = [each.old for each in shown if each.old], [each.new for each in shown if each.new]
        texts = queries.sources(self._session, olds + news)
        self._read_in_full(shown, olds, news)
        room = ROWS_A_PAGE
        for section in shown:
            files = section.old, section.new
            old, new = (
                ColouredSource(texts[file], file.language) if file else ColouredSource("", "")
                for file in files
            )
            has_code = not any(file and file.partial for file in files)
            for entry in section.entries:
                file, text, cards = (
                    (section.new, new, section.new_cards)
                    if entry.head
                    else (section.old, old, section.old_cards)
                )
                mutant = entry.head or entry.base
                assert mutant and file
                diff = diffs("", [mutant], file.language, True)[0] if file.partial else text.diff(mutant)
                cards[min(mutant.start.line, text.count) if has_code else 0].append(ChangeCard(entry, diff))
            if has_code:
                most = min(room, ROWS_A_FILE) if len(self.all) > 1 else ROWS_ALONE
                section.code = CodeDiff(old, new, is_split)
                lines = section.old_cards.keys() - {0}, section.new_cards.keys() - {0}
                room -= section.code.unfold(*lines, most if section.is_edited else 0)

    def _read_in_full(self, shown: list[FileSection], olds: list[FileRow], news: list[FileRow]) -> None:
        """Replace the shown mutants by their full rows, since a comparison lacks tests or has only ids."""
        entries = [entry for each in shown for entry in each.entries]
        base_ids = [each.base.id for each in entries if each.base]
        bases = queries.with_ids(self._session, self._base, olds, base_ids)
        head_ids = [each.head.id for each in entries if each.head]
        heads = queries.with_ids(self._session, self._head, news, head_ids)
        for section in shown:
            section.entries = [
                SurvivorChange(change, base and bases.get(base.id, base), head and heads.get(head.id, head))
                for change, base, head in section.entries
            ]


def _listed(file: FileChanges, wanted: Collection[Change]) -> int:
    counts = file.counts
    return sum(counts[change] for change in wanted) - (file.unlisted if Change.UNKNOWN in wanted else 0)

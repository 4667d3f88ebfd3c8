"""Every mutant of one file."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import libcst as cst

from mutascope.mutate.identity import Namer
from mutascope.mutate.ignore import Ignorer
from mutascope.mutate.operators import OPERATORS, Edit, Operator
from mutascope.mutate.placement import Placement, locate
from mutascope.mutate.source import Source, Unreadable
from mutascope.mutate.tree import Misplaced, Site, Tree
from mutascope.report.model import Mutant, Status

#: Says why a text is not valid Python, or "" if it is.
SyntaxCheck = Callable[[str], str]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A mutant with what the engine needs to test it."""

    source: Source
    span: tuple[int, int]
    placement: Placement
    mutant: Mutant

    def content(self) -> bytes:
        return self.source.edited(*self.span, self.mutant.replacement)


def syntax_error(text: str) -> str:
    try:
        compile(text, "<mutant>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError):
        return "it is nested too deeply"
    return ""


def generate(
    source: Source, no_ignore: Collection[str] = (), newer: SyntaxCheck | None = None
) -> list[Candidate]:
    """Mutants in source order. `newer` is asked about syntax that this Python does not know."""
    with warnings.catch_warnings(action="ignore"):
        check: SyntaxCheck = syntax_error
        if fault := check(source.text):
            if newer is None or newer(source.text):
                raise Unreadable(fault)
            check = newer
        try:
            candidates = list(_candidates(source, no_ignore))
        except cst.ParserSyntaxError as error:
            raise Unreadable(f"line {error.raw_line}: libcst cannot parse it") from None
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None
        broken = {bad for batch in _batches(candidates) for bad in _broken(batch, source.text, check)}
    return [candidate for candidate in candidates if candidate not in broken]


def _candidates(source: Source, no_ignore: Collection[str]) -> Iterator[Candidate]:
    tree = Tree(source.text)
    ignorer, namer = Ignorer(tree, no_ignore), Namer(source.path)
    seen = set()
    for operator, site, edit in sorted(_edits(tree), key=lambda found: found[2].span):
        (start, end), replacement = edit.span, _spaced(source.text, edit)
        essence = _essence(source.text, start, end, replacement)
        if essence in seen or source.text[start:end] == replacement:
            continue
        seen.add(essence)
        placement, position = locate(site), tree.source.position(start)
        mutant = Mutant(
            id=namer.id(site, placement.function, operator.name, edit.variant),
            operator=operator.name,
            start=position,
            end=tree.source.position(end),
            replacement=replacement,
            function=placement.function,
            ignored_by=ignorer.rule(site, position.line),
        )
        if mutant.ignored_by:
            mutant.status, mutant.reason = Status.IGNORED, f"Ignored by the rule {mutant.ignored_by}"
        yield Candidate(source, edit.span, placement, mutant)


def _edits(tree: Tree) -> Iterator[tuple[Operator, Site, Edit]]:
    by_kind = defaultdict(list)
    for site in tree.root.walk():
        by_kind[type(site.node)].append(site)
    for operator in OPERATORS:
        for site in (site for kind in operator.nodes for site in by_kind[kind]):
            try:
                yield from ((operator, site, edit) for edit in operator.edits(site))
            except Misplaced:
                continue


def _spaced(text: str, edit: Edit) -> str:
    """Keep `return(x)` from becoming `returnNone`."""
    start, end = edit.span

    def fuses(left: str, right: str) -> bool:
        return bool(left and right) and ("_" + left[-1] + right[0]).isidentifier()

    before, after = text[start - 1 : start], text[end : end + 1]
    if not edit.replacement:
        return " " * fuses(before, after)
    if edit.replacement.endswith(text[start:end]):  # text within an f-string
        return edit.replacement
    return " " * fuses(before, edit.replacement) + edit.replacement + " " * fuses(edit.replacement, after)


def _essence(text: str, start: int, end: int, replacement: str) -> tuple[int, int, str]:
    """The same for any two edits that give the same file."""
    while start < end and replacement and text[end - 1] == replacement[-1]:
        end, replacement = end - 1, replacement[:-1]
    while start < end and replacement and text[start] == replacement[0]:
        start, replacement = start + 1, replacement[1:]
    while not replacement and start and text[start - 1] == text[end - 1]:  # `--x`, or a repeated line
        start, end = start - 1, end - 1
    return start, end, replacement


def _batches(candidates: list[Candidate]) -> list[list[Candidate]]:
    """Mutants of different statements cannot mend each other, so one compilation checks many."""
    batches: list[list[Candidate]] = []
    for candidate in candidates:
        for batch in batches:
            if batch[-1].span[1] < candidate.span[0] and not _same_statement(batch[-1], candidate):
                batch.append(candidate)
                break
        else:
            batches.append([candidate])
    return batches


def _same_statement(one: Candidate, other: Candidate) -> bool:
    # Far-apart rows of a table of data count as separate, or the check would take quadratic time.
    return one.placement.lines == other.placement.lines and other.span[0] - one.span[1] < 300


def _broken(batch: list[Candidate], text: str, check: SyntaxCheck) -> list[Candidate]:
    pieces, done = [], 0
    for candidate in batch:
        pieces += [text[done : candidate.span[0]], candidate.mutant.replacement]
        done = candidate.span[1]
    if not check("".join(pieces) + text[done:]):
        return []
    half = len(batch) // 2
    return _broken(batch[:half], text, check) + _broken(batch[half:], text, check) if half else batch

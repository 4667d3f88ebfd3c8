"""Generates the mutants of one file, and drops those that do not compile."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import libcst as cst

from mutascope.json_input import collector_paused
from mutascope.mutate.identity import IdAllocator
from mutascope.mutate.ignore.custom import CustomIgnores
from mutascope.mutate.ignore.modules import ProjectModules
from mutascope.mutate.ignore.rules import IgnoreRules
from mutascope.mutate.operators import GENERAL, ML, OMISSIONS, OPERATORS, Edit, Operator
from mutascope.mutate.operators.selection import installed
from mutascope.mutate.placement import Placement, locate
from mutascope.mutate.tree import Site, Tree, UnreliableColumns
from mutascope.report.model import Mutant, Status
from mutascope.syntax.source import SourceFile, Unreadable

#: Returns why a text is not valid Python, or "" if it is valid.
SyntaxCheck = Callable[[str], str]
_MinimalEdit = tuple[int, int, str]
_MadeEdit = tuple[list[Operator], Site, Edit]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A mutant with what the engine needs to test it."""

    source: SourceFile
    span: tuple[int, int]
    placement: Placement
    mutant: Mutant

    def content(self) -> bytes:
        return self.source.edited(*self.span, self.mutant.replacement)

    def original_line(self, path: str, line: int) -> int:
        """The number that a line of the mutated project has in the original. An edit can remove lines."""
        start, end = self.mutant.start, self.mutant.end
        last_edited = start.line + self.mutant.replacement.count("\n")
        is_after_edit = line > last_edited or (line == last_edited and end.column == 1)
        return line + end.line - last_edited if path == self.source.path and is_after_edit else line


def syntax_error(text: str) -> str:
    try:
        compile(text, "<mutant>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError):
        return "it is nested too deeply"
    return ""


def generate(
    source: SourceFile,
    no_ignore: Collection[str] = (),
    newer: SyntaxCheck | None = None,
    operators: Collection[str] | None = None,
    custom: CustomIgnores | None = None,
    modules: ProjectModules | None = None,
) -> list[Candidate]:
    """Returns the mutants of the named operators, or of all, in source order.

    `newer` checks syntax with the project's Python. It is used if our own Python cannot compile the file.
    `modules` lets the ignore rules read the helpers that other files define.
    """
    # The tree is many small objects that all stay alive, so garbage collection would only waste time.
    with warnings.catch_warnings(action="ignore"), collector_paused():
        check: SyntaxCheck = syntax_error
        if fault := check(source.text):
            if newer is None or newer(source.text):
                raise Unreadable(fault)
            check = newer
        try:
            candidates = list(_candidates(source, no_ignore, operators, custom, modules))
        except cst.ParserSyntaxError as error:
            raise Unreadable(f"line {error.raw_line}: libcst cannot parse it") from None
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None
        broken = {bad for batch in _batches(candidates) for bad in _broken(batch, source.text, check)}
    return [candidate for candidate in candidates if candidate not in broken]


def _candidates(
    source: SourceFile,
    no_ignore: Collection[str],
    chosen: Collection[str] | None,
    custom: CustomIgnores | None = None,
    modules: ProjectModules | None = None,
) -> Iterator[Candidate]:
    tree = Tree(source.text)
    ignore_rules = IgnoreRules(
        source, tree, no_ignore, custom or CustomIgnores(), modules or ProjectModules()
    )
    ids = IdAllocator(source.path)
    for makers, site, edit in _distinct(source, tree, chosen):
        start, end = map(tree.source.position, edit.span)
        first = makers[0]
        placement = locate(site, None if first.family == GENERAL else (start.line, end.line))
        # Unselected mutants get ids too, so that the ids of identical mutants do not depend on the selection.
        id = ids.id(site, placement.function, first.name, edit.variant)
        if not (name := _name(makers, chosen)):
            continue
        mutant = Mutant(
            id=id,
            operator=name,
            start=start,
            end=end,
            replacement=edit.replacement,
            function=placement.function,
        )
        rule, reason = ignore_rules.find(site, start.line, edit.span, edit.replacement)
        if rule:
            mutant.status, mutant.ignored_by, mutant.reason = Status.IGNORED, rule, reason
        yield Candidate(source, edit.span, placement, mutant)
    tree.close()


def _name(makers: list[Operator], chosen: Collection[str] | None) -> str:
    """Names the selected operator that a mutant is reported under. ML operators are preferred."""
    wanted = [each for each in makers if chosen is None or each.name in chosen]
    return min(wanted, key=lambda each: ML not in each.families).name if wanted else ""


def _distinct(source: SourceFile, tree: Tree, chosen: Collection[str] | None) -> list[_MadeEdit]:
    """Returns each distinct edit with the operators that make it. The first operator sets its span and id.

    Older families come first and plugins last, so that adding a family changes no id.
    """
    found: dict[_MinimalEdit, _MadeEdit] = {}
    by_kind = defaultdict(list)
    for site in tree.root.walk():
        by_kind[type(site.node)].append(site)
    general = [each for each in OPERATORS if each.family == GENERAL]
    ml = [each for each in OPERATORS if each.family not in (GENERAL, OMISSIONS)]
    omissions = [each for each in OPERATORS if each.family == OMISSIONS]
    added = [
        each.guarded(source.path, chosen is None or each.operator.name in chosen) for each in installed()
    ]
    for operators in (general, ml, omissions, added):
        for operator, site, edit in sorted(_edits(operators, by_kind), key=lambda each: each[2].span):
            (start, end), replacement = edit.span, _spaced(source.text, edit)
            if source.text[start:end] == replacement:
                continue
            minimal = _minimal_edit(source.text, start, end, replacement)
            if minimal not in found:
                found[minimal] = [], site, Edit(edit.span, replacement, edit.variant)
            # If several general operators make this edit, keep only the first, which is the most specific.
            if operators is not general or not found[minimal][0]:
                found[minimal][0].append(operator)
    _merge_skipped_assignments(source.text, found)
    return sorted(found.values(), key=lambda each: each[2].span)


def _merge_skipped_assignments(text: str, found: dict[_MinimalEdit, _MadeEdit]) -> None:
    """Keeps only `x = x` where one operator makes that and `drop-assignment` makes `pass`."""
    for minimal, (makers, site, _) in list(found.items()):
        if makers[0].family != OMISSIONS or not isinstance(site.node, cst.Assign):
            continue
        target = site.tree.text(site.node.targets[0].target)
        value = site.tree.span(site.node.value, parentheses=True)
        same = found.get(_minimal_edit(text, *value, target))
        if same and len(site.node.targets) == 1 and same[0][0] in OPERATORS:
            same[0].extend(makers)
            del found[minimal]


def _edits(
    operators: list[Operator], by_kind: Mapping[type[cst.CSTNode], list[Site]]
) -> Iterator[tuple[Operator, Site, Edit]]:
    for operator in operators:
        for site in (site for kind in operator.nodes for site in by_kind.get(kind, ())):
            try:
                for edit in operator.edits(site):
                    yield operator, site, edit
            except UnreliableColumns:
                continue


def _spaced(text: str, edit: Edit) -> str:
    """Pads a replacement with spaces where needed, so that `return(x)` does not become `returnNone`."""
    start, end = edit.span

    def gap(left: str, right: str) -> str:
        return " " if left and right and ("_" + left[-1] + right[0]).isidentifier() else ""

    before, after = text[start - 1 : start], text[end : end + 1]
    if not edit.replacement:
        return gap(before, after)
    if edit.replacement.endswith(text[start:end]):  # a prefix added to f-string text, where a space matters
        return edit.replacement
    return gap(before, edit.replacement) + edit.replacement + gap(edit.replacement, after)


def _minimal_edit(text: str, start: int, end: int, replacement: str) -> _MinimalEdit:
    """Trims an edit to a canonical form, which is equal for any two edits that give the same file."""
    while start < end and replacement and text[end - 1] == replacement[-1]:
        end, replacement = end - 1, replacement[:-1]
    while start < end and replacement and text[start] == replacement[0]:
        start, replacement = start + 1, replacement[1:]
    # Deleting either `-` of `--x` gives the same file, so move a deletion as far left as it can go.
    while not replacement and start and text[start - 1] == text[end - 1]:
        start, end = start - 1, end - 1
    return start, end, replacement


def _batches(candidates: list[Candidate]) -> list[list[Candidate]]:
    """Groups mutants of different statements, so that one compilation can check a whole group."""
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
    # Distant parts of one large literal count as separate, or checking it would take quadratic time.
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

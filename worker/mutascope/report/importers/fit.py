"""Whether a file's mutants lie within its source, and their hunks where the file is partial."""

from mutascope.report import diff
from mutascope.report.fields import INT_LIMIT
from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Lack, Mutant

# Each mutant of a minified file would otherwise hold a copy of all of it.
_MAX_HUNK = 4000


def fit_to_source(path: str, file: FileReport) -> None:
    """Real producers give columns past a line's end, which makes a file partial. None gives such lines."""
    for mutant in file.mutants:
        (first, left), (last, right) = mutant.start, mutant.end
        is_in_range = 0 < first <= last < INT_LIMIT and 0 < left < INT_LIMIT and 0 < right < INT_LIMIT
        if not is_in_range or (first == last and right < left):
            raise ValueError(f"mutant {mutant.id[:80]!r} of {path!r} has an impossible location")
    if not file.mutants:
        return
    if not file.source:
        file.partial = True
        return
    if file.is_vague or (file.partial and all(mutant.hunk for mutant in file.mutants)):
        return
    source = Lines(file.source)
    widths = [0, *map(_width, source.lines)]
    fitting = [_fits(mutant, widths) for mutant in file.mutants]
    if not file.partial:
        for mutant, fits in zip(file.mutants, fitting, strict=True):
            if fits:
                continue
            if mutant.start.line >= len(widths) or mutant.end > (len(widths), 1):
                raise ValueError(
                    f"mutant {mutant.id[:80]!r} reaches line {mutant.end.line:,}, past the end of {path!r}"
                )
            file.partial = True
            if Lack.COLUMNS not in mutant.lacks:
                mutant.lacks = (Lack.COLUMNS, *mutant.lacks)
    if file.partial:
        for mutant, fits in zip(file.mutants, fitting, strict=True):
            mutant.hunk = mutant.hunk or _hunk(source, mutant, fits)


def _width(line: str) -> int:
    """The last column that a position on this line may have."""
    text = line.rstrip("\r\n")
    return 1 + (len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2)


def _fits(mutant: Mutant, widths: list[int]) -> bool:
    (first, left), (last, right) = mutant.start, mutant.end
    return last < len(widths) and left <= widths[first] and right <= widths[last]


def _hunk(source: Lines, mutant: Mutant, fits: bool) -> str:
    first, last = mutant.start.line - 1, mutant.end.line - 1
    if Lack.LINE in mutant.lacks or first >= len(source.lines) or len(source.lines[first]) > _MAX_HUNK:
        return ""
    line = source.lines[first].rstrip("\r\n")
    if not line.strip():
        return ""
    is_exact = fits and Lack.COLUMNS not in mutant.lacks and Lack.REPLACEMENT not in mutant.lacks
    if not is_exact or source.starts[last] + len(source.lines[last]) - source.starts[first] > _MAX_HUNK:
        return " " + line
    change = diff.hunk(source, mutant.start, mutant.end, mutant.replacement)
    return "\n".join(row.rstrip("\r\n") for row in diff.marked_lines(source, change, context=0))

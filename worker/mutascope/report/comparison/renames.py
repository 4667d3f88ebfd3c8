"""Matches the files of two reports, detecting renames by their content."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import cache
from itertools import chain

from mutascope.report.comparison.compared_file import ComparedFile
from mutascope.report.comparison.excerpts import in_order, name_of, row_words, rows_of
from mutascope.report.comparison.statements import Outline

#: As in git, two files count as a rename if they share half of their content.
_SIMILAR = 0.5
#: A three-token sequence in more files than this is ignored: it says little, and costs quadratic time.
_COMMON = 50
_FEW = 5

_Features = Callable[[ComparedFile], frozenset[Hashable]]


def pair_files(
    olds: Mapping[str, ComparedFile], news: Mapping[str, ComparedFile], fixed: Collection[str]
) -> dict[str, str]:
    """Maps each new path to its old path. The `fixed` paths are known not to have been renamed."""
    features = cache(_features)
    pairs = {path: path for path in news if path in olds and _is_same_text(olds[path], news[path])}
    changed = [path for path in news if path in olds and path not in pairs]
    if len(changed) + len(olds.keys() ^ news.keys()) > 1:  # else there is no other file to pair with
        for path in changed:
            if _is_similar(olds[path], news[path], features):
                pairs[path] = path
        free_olds = {path: code for path, code in olds.items() if path not in pairs and path not in fixed}
        free_news = {path: code for path, code in news.items() if path not in pairs and path not in fixed}
        for depth in (3, 2, 1, 0):
            _pair_copies(free_olds, free_news, pairs, depth, features)
        candidates = _candidates(free_olds, free_news, features) if free_olds and free_news else ()
        for *_, old, new in sorted(candidates):
            if old in free_olds and new not in pairs:
                pairs[new] = old
                del free_olds[old]
    taken = set(pairs.values())
    return {path: path for path in changed if path not in taken} | pairs


def has_text(code: ComparedFile) -> bool:
    return not code.file.partial or any(mutant.hunk for mutant in code.file.mutants)


def _is_same_text(old: ComparedFile, new: ComparedFile) -> bool:
    return not (has_text(old) and has_text(new)) or old.file.source == new.file.source


def _features(code: ComparedFile) -> frozenset[Hashable]:
    """Hashes each sequence of three tokens in the file, or of three mutants' edits if it has no source."""
    runs: list[tuple[Hashable, ...]]
    if not has_text(code):
        names = tuple(name_of(code.file.mutants[number]) for number in in_order(code))
        runs = [names] if None not in names and len(names) > 2 else []
    elif code.file.partial:
        hunks = ([row for row in rows_of(code, mutant) if row[:1] != "+"] for mutant in code.file.mutants)
        runs = [row_words(rows, code.language) for rows in hunks]
    else:
        runs = [tuple(chain.from_iterable(map(code.outline.words, code.outline.statements)))]
    sequences = (zip(run, run[1:], run[2:], strict=False) if run[2:] else [run] for run in runs if run)
    return frozenset(map(hash, chain.from_iterable(sequences)))


def _is_similar(old: ComparedFile, new: ComparedFile, features: _Features) -> bool:
    is_python = all(code.language == "python" and not code.file.partial for code in (old, new))
    if is_python and _is_clearly_similar(old.outline, new.outline):
        return True
    return _similarity(old, new, len(features(old) & features(new)), features) >= _SIMILAR


def _is_clearly_similar(old: Outline, new: Outline) -> bool:
    """Tries to prove that two Python sources are similar, while tokenising little more than what was edited.

    A sequence that only one source has must start in a passage that only that source has. That bounds how
    many there are, and we read the other passages only until enough shared sequences outweigh them.
    """
    olds, news = _passages(old), _passages(new)
    removed = {each for passage in olds.keys() - news.keys() for each in _sequences(old, olds[passage])}
    added = {each for passage in news.keys() - olds.keys() for each in _sequences(new, news[passage])}
    shared, most_unshared = removed & added, len(removed ^ added)
    for passage, number in olds.items():
        if passage in news:
            shared.update(_sequences(old, number))
        if shared and 2 * len(shared) >= _SIMILAR * (2 * len(shared) + most_unshared):
            return True
    return False


def _passages(outline: Outline) -> dict[tuple[str, str, str], int]:
    """Maps the texts of each three statements in a row to the number of the first."""
    texts = [*(statement.text for statement in outline.statements), "", ""]
    return dict(zip(zip(texts, texts[1:], texts[2:], strict=False), range(len(texts)), strict=False))


def _sequences(outline: Outline, number: int) -> Iterator[tuple[str, str, str]]:
    """Yields the sequences of three tokens that start in a statement. They end within its passage."""
    run = outline.words(outline.statements[number])
    stop = len(run) + 2
    for statement in outline.statements[number + 1 : number + 3]:
        if len(run) < stop:
            run += outline.words(statement)
    return zip(run, run[1:], run[2:stop], strict=False)


def _ending(path: str, depth: int) -> tuple[str, ...]:
    return tuple(path.split("/")[::-1][:depth])


def _pair_copies(
    olds: dict[str, ComparedFile],
    news: dict[str, ComparedFile],
    pairs: dict[str, str],
    depth: int,
    features: _Features,
) -> None:
    """Pairs files with equal content and the same last `depth` path parts, and moves them into `pairs`."""
    namesakes: dict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((olds, news)):
        for path in sorted(files):
            namesakes[_ending(path, depth)][side].append(path)
    found: dict[str, str] = {}
    for old_paths, new_paths in filter(all, namesakes.values()):
        if len(old_paths) == len(new_paths) == 1 and _is_exact_copy(olds[old_paths[0]], news[new_paths[0]]):
            found[new_paths[0]] = old_paths[0]  # as when a folder was moved, which needs no tokens
            continue
        holders = defaultdict(list)
        for path in reversed(old_paths):
            holders[features(olds[path])].append(path)
        for path in new_paths:
            copies = holders.get(features(news[path]))
            if copies and features(news[path]):
                found[path] = copies.pop()
    for path, old in found.items():
        pairs[path] = old
        del olds[old], news[path]


def _is_exact_copy(old: ComparedFile, new: ComparedFile) -> bool:
    """Whether two files have the same source, with at least one statement in it."""
    if old.file.partial or new.file.partial or old.language != new.language:
        return False
    return old.file.source == new.file.source and bool(old.outline.statements)


def _similarity(old: ComparedFile, new: ComparedFile, shared: int, features: _Features) -> float:
    sizes = len(features(old)), len(features(new))
    if not shared:
        return 0.0
    if old.file.partial or new.file.partial:
        return shared / min(sizes)
    is_contained = shared >= max(_FEW, 0.8 * min(sizes))  # a small file that has grown
    return max(2 * shared / sum(sizes), _SIMILAR if is_contained else 0.0)


def _candidates(
    olds: Mapping[str, ComparedFile], news: Mapping[str, ComparedFile], features: _Features
) -> Iterator[tuple[float, int, str, str]]:
    """Yields each similar pair of paths, preceded by sort keys that put the likeliest first."""
    holders: dict[Hashable, list[str]] = defaultdict(list)
    for path, code in olds.items():
        for feature in (*features(code), _ending(path, 1), _ending(path, 2)):
            holders[feature].append(path)
    for path, code in news.items():
        groups = (holders.get(each, ()) for each in (*features(code), _ending(path, 1), _ending(path, 2)))
        votes = Counter(old for group in groups if len(group) <= _COMMON for old in group)
        for old, _ in votes.most_common(_COMMON):
            similarity = _similarity(olds[old], code, len(features(olds[old]) & features(code)), features)
            is_same_place = f"/{old}".endswith(f"/{path}") or f"/{path}".endswith(f"/{old}")
            if similarity >= _SIMILAR or (is_same_place and not (has_text(code) and has_text(olds[old]))):
                yield -similarity, -len(posixpath.commonprefix([old[::-1], path[::-1]])), old, path

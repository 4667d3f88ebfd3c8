"""Which file of one report is which of the other."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from functools import cache

from mutascope.report.comparison.by_source import Code
from mutascope.report.comparison.excerpts import row_words, rows_of

#: As in git, two files are one if they share half of their content.
_SIMILAR = 0.5
#: A run of words that more files share says nothing, and would take quadratic time.
_COMMON = 50

_Features = Callable[[Code], frozenset[Hashable]]


def pair_files(olds: Mapping[str, Code], news: Mapping[str, Code], fixed: Collection[str]) -> dict[str, str]:
    """From new path to old path. The `fixed` paths are known to exist on both sides."""
    features = cache(_features)
    pairs = {path: path for path in news if path in olds and _is_same_text(olds[path], news[path])}
    changed = [path for path in news if path in olds and path not in pairs]
    if len(changed) + len(olds.keys() ^ news.keys()) > 1:  # else there is no other file to pair with
        for path in changed:
            shared = len(features(olds[path]) & features(news[path]))
            if _similarity(olds[path], news[path], shared, features) >= _SIMILAR:
                pairs[path] = path
        free_olds, free_news = (
            {path: code for path, code in side.items() if path not in pairs and path not in fixed}
            for side in (olds, news)
        )
        candidates = _candidates(free_olds, free_news, features) if free_olds and free_news else ()
        for *_, old, new in sorted(candidates):
            if old in free_olds and new not in pairs:
                pairs[new] = old
                del free_olds[old]
    taken = set(pairs.values())
    return {path: path for path in changed if path not in taken} | pairs


def has_text(code: Code) -> bool:
    return not code.file.partial or any(mutant.hunk for mutant in code.file.mutants)


def _is_same_text(old: Code, new: Code) -> bool:
    return not (has_text(old) and has_text(new)) or old.file.source == new.file.source


def _features(code: Code) -> frozenset[Hashable]:
    """Every run of three words."""
    if code.file.partial:
        hunks = ([row for row in rows_of(code, mutant) if row[:1] != "+"] for mutant in code.file.mutants)
        runs = [row_words(rows, code.file.language) for rows in hunks]
    else:
        runs = [tuple(token.text for token in code.outline.tokens)]
    return frozenset(hash(run[at : at + 3]) for run in runs if run for at in range(max(1, len(run) - 2)))


def _similarity(old: Code, new: Code, shared: int, features: _Features) -> float:
    sizes = len(features(old)), len(features(new))
    size = min(sizes) if old.file.partial or new.file.partial else sum(sizes) / 2
    return shared / size if size else 0.0


def _candidates(
    olds: Mapping[str, Code], news: Mapping[str, Code], features: _Features
) -> Iterator[tuple[float, int, str, str]]:
    """Each similar pair, after what sorts the likeliest first."""
    holders: dict[Hashable, list[str]] = defaultdict(list)
    for path, code in olds.items():
        for feature in (*features(code), features(code), posixpath.basename(path)):
            holders[feature].append(path)
    for path, code in news.items():
        groups = (holders.get(each, ()) for each in (*features(code), posixpath.basename(path)))
        votes = Counter(old for group in groups if len(group) <= _COMMON for old in group)
        likely = {old for old, _ in votes.most_common(_COMMON)}
        for old in likely.union(holders.get(features(code), ())[: 20 * _COMMON]):
            similarity = _similarity(olds[old], code, len(features(olds[old]) & features(code)), features)
            is_same_place = f"/{old}".endswith(f"/{path}") or f"/{path}".endswith(f"/{old}")
            if similarity >= _SIMILAR or (is_same_place and not (has_text(code) and has_text(olds[old]))):
                yield -similarity, -len(posixpath.commonprefix([old[::-1], path[::-1]])), old, path

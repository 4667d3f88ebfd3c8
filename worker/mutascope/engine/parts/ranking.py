"""Guesses which test files test a mutant, from their names, their imports and what they mention."""

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

from mutascope.engine.project import outline
from mutascope.mutate.generate import Candidate

#: The first part takes at most this many files for a mutant, each with at least this share of the best score.
_MOST_FILES, _LEAST_SHARE = 3, 0.7
_DEFINITION = re.compile(r"^(?:async def|def|class) (\w+)", re.MULTILINE)
_IMPORT = re.compile(r"^\s*(?:from|import) .*", re.MULTILINE)


class Ranking:
    def __init__(self, tests: Mapping[str, bytes]) -> None:
        """`tests` has the contents of the test files."""
        texts = {path: data.decode(errors="replace") for path, data in tests.items()}
        self._words = {path: Counter(re.findall(r"\w+", text)) for path, text in texts.items()}
        self._imports = {path: outline.words(" ".join(_IMPORT.findall(text))) for path, text in texts.items()}
        self._spread = Counter(word for words in self._words.values() for word in words)
        self._scores = functools.cache(self._score_all)
        self._by_file = functools.cache(self._score_by_file)

    def scores(self, candidate: Candidate) -> dict[str, float]:
        """A positive score for each test file that shows any sign of testing the mutant's code."""
        source, placement = candidate.source, candidate.placement
        return self._scores(source.path, source.text, placement.function or placement.binds)

    def likeliest(self, candidate: Candidate) -> list[str]:
        scores = self.scores(candidate)
        best = sorted(scores, key=lambda path: (-scores[path], path))[:_MOST_FILES]
        return [path for path in best if scores[path] >= _LEAST_SHARE * scores[best[0]]]

    def _score_all(self, source: str, text: str, function: str) -> dict[str, float]:
        outermost, *inner = function.split(".")
        scores = dict(self._by_file(source, text))
        for test, words in self._words.items():
            if outermost in words:
                # A name that few files mention says more, and so does one that a file mentions often.
                signs = 2 + math.log2(words[outermost]) / 2 + any(name in words for name in inner)
                scores[test] = scores.get(test, 0) + signs + 4 / self._spread[outermost]
        folders = _folders(source)
        return {test: score + len(folders & _folders(test)) for test, score in scores.items()}

    def _score_by_file(self, source: str, text: str) -> dict[str, float]:
        """The signs that a test file is about the source file as a whole."""
        file, defined = PurePosixPath(source), set(_DEFINITION.findall(text))
        module = file.parent.name if file.stem == "__init__" else file.stem
        name, scores = _subject(module), {}
        for test, words in self._words.items():
            by_name = _name_score(name, _subject(PurePosixPath(test).stem))
            by_symbols = max((2 / self._spread[each] for each in defined if each in words), default=0)
            if score := by_name + by_symbols + (module in self._imports[test]):
                scores[test] = score
        return scores


def _name_score(source: frozenset[str], test: frozenset[str]) -> int:
    """Compares the words in the names of a source file and of a test file."""
    if source == test:
        return 6
    return 2 if source and test and (source <= test or test <= source) else 0


@functools.cache
def _subject(stem: str) -> frozenset[str]:
    return frozenset(stem.lower().split("_")) - {"", "test", "tests"}


@functools.cache
def _folders(path: str) -> frozenset[str]:
    return frozenset(each.strip("_") for each in PurePosixPath(path).parent.parts)

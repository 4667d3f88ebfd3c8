"""Each shortcut of the comparison gives what reading every token gives."""

import random
from itertools import pairwise

import pytest

from mutascope.report.comparison import compare, renames, statements
from mutascope.report.comparison.compared_file import ComparedFile
from mutascope.report.comparison.pairing import Pairing
from mutascope.report.comparison.python_statements import statement_spans
from mutascope.report.comparison.statements import Outline
from mutascope.report.lines import Lines, split_lines
from mutascope.report.model import FileReport, Mutant, Position, Report
from mutascope.syntax.tokens import LAYOUT, scan, words

PLAIN = ["x", "_", "1", "0x1", "1.", ".5", "1e-3", *"./@+=,;:()[]{} \t\f\n\r", "\r\n", "((((((", "))))))"]
PIECES = [*PLAIN, *"'\"\\#é𝄞\ufeff\x0b\x85", '"""', "\\\n", "def ", "if ", "match ", "\n", "\n  "]


def texts(pieces, count=2000):
    chance = random.Random(0)
    return ("".join(chance.choices(pieces, k=chance.randrange(25))) for _ in range(count))


def test_the_statements_of_any_text_hold_its_tokens():
    for text in texts(PIECES):
        outline = Outline(text, "python")
        whole = [token for token in scan(text, "python") if token.text not in LAYOUT]
        found = [token for each in outline.statements for token in outline.tokens(each)]
        assert set(found) <= set(whole), text
        assert {token.text for token in set(whole) - set(found)} <= {":"}, text  # those that end a header
        for each in outline.statements:
            assert outline.words(each) == tuple(token.text for token in outline.tokens(each)), text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if x: a; b  # c\nd", [("if x", 0, True), ("a", 1, False), ("b", 1, False), ("d", 0, False)]),
        ("  x: int = 1 \\\n + 2", [("x: int = 1 \\\n + 2", 4, False)]),
        ("if y := d[1:]:\r\n\tpass", [("if y := d[1:]", 0, True), ("pass", 2, False)]),
        ("match: int\nmatch x:", [("match: int", 0, False), ("match x", 0, True)]),
        ("f(((((( # )\n')')))))) ;", [("f(((((( # )\n')'))))))", 0, False)]),
        ('\ufeff"""a\nb;"""', [('"""a\nb;"""', 0, False)]),
    ],
)
def test_where_statements_start_and_end(text, expected):
    assert [(text[start:end], *rest) for start, end, *rest in statement_spans(text)] == expected


def test_plain_code_has_the_words_that_the_scanner_finds():
    for text in texts(PLAIN):
        assert words(text, "python") == tuple(t.text for t in scan(text, "python") if t.text not in LAYOUT)


def test_many_offsets_are_those_of_each_position():
    positions = [Position(line, column) for line in range(1, 6) for column in range(1, 9)]
    for text in texts(PIECES, 300):
        lines = Lines(text)
        assert lines.offsets(positions) == list(map(lines.offset, positions))


@pytest.mark.parametrize("other", ["", *"\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"])
def test_lines_end_only_where_pythons_do(other):
    assert split_lines(f"a{other}b\r\nc\rd\n\ne") == [f"a{other}b\r\n", "c\r", "d\n", "\n", "e"]


def test_listed_keys_pair_as_computed_ones_do():
    chance = random.Random(0)
    for _ in range(500):
        olds, news = (chance.choices([None, *range(6)], k=chance.randrange(6)) for _ in range(2))
        listed, computed = Pairing(olds, news), Pairing(olds, news)
        listed.pair_listed(olds, news)
        computed.pair(olds.__getitem__, news.__getitem__)
        assert (listed.pairs, listed.left) == (computed.pairs, computed.left)


def test_sources_are_clearly_similar_only_if_they_share_half_of_their_sequences():
    chance, lines = random.Random(0), ["a\n", "b\n", "a = b\n", "f(a, b)\n", "if a: c = 1 + b\n", "()\n"]
    sources = ["".join(chance.choices(lines, k=chance.randrange(8))) for _ in range(2000)]
    proven = 0
    for old, new in pairwise(ComparedFile(FileReport(text, [])) for text in sources):
        if renames._is_clearly_similar(old.outline, new.outline):
            olds, news = renames._features(old), renames._features(new)
            assert 4 * len(olds & news) >= len(olds) + len(news) > 0
            proven += 1
    assert proven > 50


def test_untouched_functions_and_moved_files_are_not_tokenised(monkeypatch):
    def report(sources):
        mutants = [Mutant("", "n", Position(2 * n, 12), Position(2 * n, 13), "0") for n in range(1, 201)]
        return Report({path: FileReport(text, mutants) for path, text in sources.items()})

    def source(name):
        return "".join(f"def f{n}({name}):\n    return {name} + {n}\n" for n in range(200))

    base = report({"a.py": source("a"), "b.py": source("b")})
    head = report({"a.py": source("a").replace("+ 77\n", "- 77\n"), "src/b.py": source("b")})
    read = []
    monkeypatch.setattr(statements, "words", lambda text, *rest: read.append(text) or words(text, *rest))
    assert {file.base_path for file in compare(base, head).files} == {"a.py", "b.py"}
    assert 0 < len(read) < 30

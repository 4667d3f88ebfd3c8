import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.reports import make_report
from mutascope.report.lines import split_lines
from mutascope_server.runs.pages.annotated_source import annotate
from mutascope_server.web.highlight import Highlighted


def marked(lines):
    return [
        "".join(f"[{p.text}]" if p.is_changed else p.text for p in line).replace("][", "") for line in lines
    ]


@given(st.text("a \n\r\f\t'\"#(é𝄞\u2028\ufeff", min_size=1, max_size=30))
def test_highlighting_keeps_every_line(text):
    (block,) = annotate(text, [])
    assert marked(pieces for _, pieces in block.lines) == [line.rstrip("\r\n") for line in split_lines(text)]


@pytest.mark.parametrize(
    ("text", "operator", "old", "new"),
    [
        ("f('𝄞', a<b)\r\n", "comparison", ["f('𝄞', a[<]b)"], ["f('𝄞', a[<=]b)"]),
        ('f("""mean\nmore""")', "string", ['f("""mean'], ['f("""[XX]mean']),
        ("@cache\r\ndef f(): ...", "remove-decorator", ["[@cache]"], []),
        ("if (a or\n    b): pass\n", "condition", ["if [(a or]", "[    b)]: pass"], ["if [True]: pass"]),
    ],
)
def test_diff_marks_the_changed_characters(text, operator, old, new):
    blocks = annotate(text, make_report({"a.py": text}).files["a.py"].mutants)
    diff = next(diff for block in blocks for diff in block.diffs if diff.mutant.operator == operator)
    assert (marked(diff.old), marked(diff.new)) == (old, new)


@given(st.integers(1, 60), st.integers(1, 30), st.data())
def test_folding_accounts_for_every_line_and_keeps_each_mutant_below_its_own(count, most, data):
    text = "x = 1\n" * count
    every = make_report({"a.py": text}).files["a.py"].mutants
    mutants = [every[at] for at in sorted(data.draw(st.sets(st.integers(0, len(every) - 1), max_size=3)))]
    blocks, reached = annotate(text, mutants, most=most), 0
    for block in blocks:
        reached += block.folded
        assert [number for number, _ in block.lines] == [reached + n + 1 for n in range(len(block.lines))]
        reached += len(block.lines)
        assert all(diff.mutant.start.line == reached for diff in block.diffs)
    assert reached == count and [diff.mutant for block in blocks for diff in block.diffs] == mutants
    assert sum(len(block.lines) for block in blocks) <= max(most + 3, 21)


def test_a_string_too_long_for_pygments_keeps_its_colour():
    text = 'x = """' + "word\n" * 5000 + '"""\ny = 1\n'
    pieces = list(Highlighted(text).pieces(0, len(text)))
    assert "".join(piece.text for piece in pieces) == text
    assert {piece.style for piece in pieces if "word" in piece.text} == {"string"}

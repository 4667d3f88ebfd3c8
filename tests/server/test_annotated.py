import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.reports import make_report
from mutascope.report.lines import split_lines
from mutascope_server.pages.annotated import annotate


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

import ast
import contextlib
import sysconfig
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.mutate.generate import generate
from mutascope.mutate.operators import OPERATORS
from mutascope.report.lines import Lines
from mutascope.syntax.source import SourceFile, Unreadable

AWKWARD = """\
import functools
LIMIT: int = 0x10
@functools.wraps(
    print)  # why
def größe(a, b=-1.5e3, *, c=(1, "é𝄞"), d=None):
    é = "𝄞" and a+1 if not(a) else-b
    match a:
        case [1, "x", -2] | {"k": 1 + 2j} if (n := a[0]) > 1: return(n)
        case True: pass
    for i in a[1:-1:2]:
        if i is not None: continue
        yield f"{i + 1:>{b}} of {é!r}" "more"
    while a in b or \\
          c: a -= 1; print(a); break
    return lambda x=2: x[::-1]@x**2
"""


def mutated(text, operator=None):
    found = generate(SourceFile("a.py", textwrap.dedent(text)))
    return [each.content().decode() for each in found if operator in (None, each.mutant.operator)]


@pytest.mark.parametrize(
    ("name", "before", "after"), [(each.name, *example) for each in OPERATORS for example in each.examples]
)
def test_operator_makes_its_example(name, before, after):
    assert after in mutated(before, name)


def test_body_of_a_decorated_method_is_mutated():
    text = "class A:\n    @torch.no_grad()\n    def step(self):\n        self.t += 1\n"
    assert text.replace("+=", "-=") in mutated(text)


def test_edits_that_give_the_same_file_are_made_once():
    files = mutated("if not True: f(--x)\nif x[0]: pass\n")
    assert len(files) == len(set(files))


def check_every_mutant(data):
    source = SourceFile.decode("a.py", data)
    candidates, lines = generate(source), Lines(source.text)
    contents = [each.content() for each in candidates]
    assert len({data, *contents}) == len(candidates) + 1
    assert len({each.mutant.id for each in candidates}) == len(candidates)
    for each, content in zip(candidates, contents, strict=True):
        compile(content, "a.py", "exec")
        assert (lines.offset(each.mutant.start), lines.offset(each.mutant.end)) == each.span
    return candidates


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_file_reads_the_same_however_it_is_saved(encoding, newline, indent):
    clean = check_every_mutant(AWKWARD.encode())
    saved = check_every_mutant(AWKWARD.replace("    ", indent).replace("\n", newline).encode(encoding))
    assert len(clean) > 50
    assert [each.mutant.id for each in saved] == [each.mutant.id for each in clean]


def test_coding_line_is_kept():
    data = "# coding: latin-1\nf('é', a + b)\n".encode("latin-1")
    assert data.replace(b"+", b"-") in [each.content() for each in check_every_mutant(data)]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("name", ["colorsys.py", "textwrap.py"])
def test_real_modules(name):
    assert check_every_mutant(Path(sysconfig.get_path("stdlib"), name).read_bytes())


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "1", "0.5", "True", "'é'", "b.c", "None"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({}+{})",
                "({} <= {})",
                "(not({})or({}))",
                "(-{}**{})",
                "a[{}:{}]",
                "f({},\n {})",
                "({} if {} else a)",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(
    EXPRESSIONS,
    st.sampled_from(["X = {}", "def f(p={}): return p", "def f():\n  return({})", "while {}: f()"]),
)
def test_every_mutant_compiles_and_its_id_survives_reformatting(expression, statement):
    text = statement.format(expression)
    reformatted = "# A comment.\n\n" + ast.unparse(ast.parse(text))
    ids = [{each.mutant.id for each in check_every_mutant(form.encode())} for form in (text, reformatted)]
    assert ids[0] == ids[1]


def test_id_survives_edits_to_other_statements():
    def ids(text):
        return {each.mutant.id for each in generate(SourceFile("a.py", text))}

    assert ids("def f(a):\n    return a + 1\n") < ids(
        "def g(a):\n    return a + 1\ndef f(a):\n    a *= 1\n    return a + 1\n"
    )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"def f(:", "line 1"),
        ("x = 1".encode("utf-16"), "UTF-16"),
        (b"x = '\xe9'", "cannot decode"),
        (b"\n\nx = '\xe9'", "line 3 is not UTF-8 text"),
        (b"# coding: nothing\n", "cannot decode"),
        (b"x = " + b"1 + " * 5000 + b"1", "nested too deeply"),
    ],
)
def test_unreadable_file_says_why(data, reason):
    with pytest.raises(Unreadable, match=reason):
        generate(SourceFile.decode("a.py", data))


@given(st.integers(0, len(AWKWARD)), st.integers(0, 9), st.text("\n\r\f\t \\#'(é\u2028", max_size=2))
@pytest.mark.filterwarnings("ignore")
def test_damaged_source_is_mutated_rightly_or_refused(at, dropped, added):
    with contextlib.suppress(Unreadable):
        check_every_mutant((AWKWARD[:at] + added + AWKWARD[at + dropped :]).encode())

"""An anchor survives reformatting, changes with its function, and is never shared by two edits."""

import ast
import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from harness import ROOT
from harness.interpreters import find_python
from harness.triage import surviving
from harness.work import growth
from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Lack, Mutant, Position, Status
from mutascope.report.triage.anchors import Anchors

SOURCE = '''\
import torch

EPS = 1e-8; LIMIT = 3
SIZES = (1, 1, ("", ""), (), ())
twice = lambda x: x * 2
twice = lambda x: x * 2
if torch.cuda.is_available(): SCALE = 1
else: SCALE = 1
try:
    DEPTH = 2
except ImportError:
    DEPTH = 2
match LIMIT + 1:
    case 1 | 2: KIND = 1
    case _:
        KIND = 1


def step(p, lr=0.1, *, name='größe 😀'):
    """Does a step."""
    total = (p + 1) * lr + 1  # why
    total = (p + 1) * lr + 1
    for each in range(3):
        if each > 1 and not (p < 0 or lr < 0): continue
        total += pick("", "", [each - 1, each - 1], {None: 1, **p})
    return total, 'a' 'b', f"{p + 1:>{lr - 1}} of {p + 1!r}{lr=}"


class Layer:
    WIDTH = 4

    @property
    def size(self):
        return self.n + 1

    @size.setter
    def size(self, n):
        self.n = n + 1

    def other(self):
        return self.n + 1

    def other(self):
        return self.n + 1
'''


def anchors(file):
    known = Anchors(file)
    return {mutant.id: known.of(mutant) for mutant in file.mutants}


def in_function(source, function="step"):
    file = surviving(source)
    found = anchors(file)
    return {mutant.id: found[mutant.id] for mutant in file.mutants if mutant.function == function}


def edit(source, low, high, replacement, **fields):
    lines = Lines(source)
    return Mutant(
        "1", "any", lines.position(low), lines.position(high), replacement, Status.SURVIVED, **fields
    )


def anchor(source, old, new, language="python"):
    low = source.index(old)
    return Anchors(FileReport(source, [], language)).of(edit(source, low, low + len(old), new))


@pytest.fixture(scope="module")
def file():
    return surviving(SOURCE)


def test_no_two_mutants_of_a_file_share_an_anchor(file):
    found = anchors(file)
    assert len(set(found.values())) == len(found) > 50


def test_an_anchor_does_not_depend_on_the_other_mutants(file):
    alone = {each.id: Anchors(FileReport(SOURCE, [each])).of(each) for each in file.mutants[::7]}
    assert alone.items() <= anchors(file).items()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import torch\n", "# Above\n\nimport os\nimport torch\n"),
        ("\n", "\r\n"),
        ("    ", "\t"),
        ("  # why", "  # it's (another) reason\n\n    # and more"),
        ('"""Does a step."""', "r'''Does\n    another (step).'''"),
        ('    """Does a step."""\n', ""),
        ("'größe 😀'", '"größe 😀"'),
        ("lr=0.1, *,", "\n    lr = .10,\n    *,\n"),
        ("* lr + 1\n", "* \\\n lr + (1)\n"),
        ("return self.n + 1", "return self.n + 2"),
        ("EPS = 1e-8", "EPS = 1e-6"),
    ],
)
def test_anchors_outlast_layout_and_edits_elsewhere(old, new):
    assert old in SOURCE
    assert in_function(SOURCE.replace(old, new)) == in_function(SOURCE)


def test_a_byte_order_mark_shifts_nothing():
    assert anchor("\ufeffy = 'é'; x = 'é' + 1; z = 2", "+", "-") == anchor("x = 'é' + 1\n", "+", "-")


@pytest.mark.parametrize(
    "options", [["--line-length=110"], ["--line-length=24", "--config=format.quote-style='single'"]]
)
def test_anchors_outlast_ruff(options):
    source = SOURCE.replace(", 'a' 'b'", "")
    command = [Path(sys.executable).with_name("ruff"), "format", "--isolated", *options, "-"]
    formatted = subprocess.run(
        command, input=source.encode(), capture_output=True, check=True
    ).stdout.decode()
    assert formatted != source and anchors(surviving(formatted)) == anchors(surviving(source))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(p + 1) * lr + 1  #", "p + 1 * lr + 1  #"),
        ("    return total,", "        return total,"),
        ("range(3)", "range(3.0)"),
        ("{None: 1, **p}", "{**1, None: p}"),
        ("'a' 'b'", "'a', 'b'"),
        ("'a' 'b'", "'a' ' b'"),
        ("!r}", "!s}"),
        ("def step", "@cache\ndef step"),
        ("def step", "async def step"),
    ],
)
def test_every_anchor_of_a_function_ends_with_a_change_to_it(old, new):
    before, after = in_function(SOURCE), in_function(SOURCE.replace(old, new))
    assert after and not {*before.values()} & {*after.values()}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("X = a + 1\nX = a + 1\n", "X = b\nX = a + 1\n"),
        ("if a:\n    X = a + 1\nelse:\n    X = b\n", "if a:\n    X = b\nelse:\n    X = a + 1\n"),
        ("if a:\n    X = a + 1\n", "if b:\n    X = a + 1\n"),
        ("class A:\n    X = a + 1\n", "class B:\n    X = a + 1\n"),
        ("Y = 1; X = a + 1\n", "Y = 1; X = a + 2\n"),
        ("def f():\n    def g():\n        return a + 1\n", "def f(a):\n    def g():\n        return a + 1\n"),
    ],
)
def test_like_code_in_another_place_does_not_inherit_an_anchor(before, after):
    assert anchor(before, "+", "-") != anchor(after, "+", "-")


def test_an_anchor_does_not_slide_to_a_neighbour_when_only_the_tokens_change():
    nested = "def f():\n    if a:\n        b\n    else:\n        if c + c + c + c:\n            d\n"
    flat = "def f():\n    if a:\n        b\n    elif c + c + c + c:\n        d\n"
    found = [
        [
            Anchors(FileReport(text, [])).of(edit(text, at, at + 1, "-"))
            for at, sign in enumerate(text)
            if sign == "+"
        ]
        for text in (nested, flat)
    ]
    assert all(old != new for i, old in enumerate(found[0]) for j, new in enumerate(found[1]) if i != j)


def test_edits_that_differ_only_in_brackets_blanks_or_comments_are_told_apart():
    source = "def f():\n    '''a a'''\n    if x:\n        y = (a + b) * g('', '', (), ()), 'c d'  # e e\n"
    after_b = source.index("b)") + 1
    edits = [(after_b, after_b, ".t"), (after_b + 1, after_b + 1, ".t")]
    edits += [
        (after_b - 1, after_b, new) for new in ("", "()", "b,", "(c + d) * e", "c + d * e", "' '", "''")
    ]
    edits += [
        (at, at + 2, "None")
        for at in range(source.index("if x"), len(source))
        if source[at : at + 2] in ("''", "()")
    ]
    edits += [
        (at, at + 1, new)
        for at, each in enumerate(source)
        if each in "ace"
        for new in ("z", "z ")[: 1 + (each == "c")]
    ]
    row = source.index("        y")
    edits += [(row, len(source), f"{indent}pass\n") for indent in ("    ", "        ")]
    known = Anchors(FileReport(source, []))
    assert len({known.of(edit(source, *each)) for each in edits}) == len(edits)


_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "1", "''", "()", "'a b'", "True", "f'{a + 1}'"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["({} + {})", "g({}, {})", "({}, {})", "({} < {})", "(not {} or {})", "a[{}:{}]", "({}).sum({})"]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(_EXPRESSIONS, min_size=1, max_size=3))
def test_an_anchor_stands_for_one_program_in_any_layout(expressions):
    source = "def f(a):\n" + "".join(f"    x = {each}\n" for each in expressions * 2)
    programs = {}
    for text in (source, ast.unparse(ast.parse(source)), source.replace("(", "(  # (\n").replace("'", '"')):
        file, lines = surviving(text), Lines(text)
        found = anchors(file)
        assert len(set(found.values())) == len(found)
        for each in file.mutants:
            mutated = text[: lines.offset(each.start)] + each.replacement + text[lines.offset(each.end) :]
            program = ast.dump(ast.parse(mutated))
            assert programs.setdefault(found[each.id], program) == program


_SCRAPS = st.lists(
    st.sampled_from([*"()[]'\"\\#@\n\r\f\0 :;,é😀\ud800\ufeff", "'''", "def f():", "x", "1", "if x:"])
).map("".join)
_POSITIONS = st.builds(Position, st.integers(1, 6), st.integers(1, 30))


@given(
    st.one_of(_SCRAPS, st.just("@d\ndef f(é='😀'): 'doc'; return 'a' 'b'  # c\n")),
    _SCRAPS,
    _POSITIONS,
    _POSITIONS,
    st.booleans(),
)
def test_any_source_and_any_place_have_an_anchor(source, replacement, one, other, partial):
    mutant = Mutant("1", "any", *sorted((one, other)), replacement)
    known = Anchors(FileReport(source, [mutant], partial=partial))
    assert len(found := known.of(mutant)) == 33 and found.startswith(known.code(mutant))


ANCHOR_EACH_PLUS = """
from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Mutant
from mutascope.report.triage.anchors import Anchors

def anchor_each_plus(source):
    lines = Lines(source)
    places = [at for at, sign in enumerate(source) if sign == "+"]
    mutants = [Mutant(str(at), "any", lines.position(at), lines.position(at + 1), "-") for at in places]
    assert len(set(map(Anchors(FileReport(source, mutants)).of, mutants))) == len(places)

anchor_each_plus("x = 1 + 1")
"""


def test_work_grows_in_step_with_the_file():
    sources = [
        r""" "X = 1 + 1\n" * size """,
        r""" "X = 'é' + 1; " * size """,
        r""" "def f():\n" + "    x = 1 + 1\n" * size """,
        r""" "X = [" + "1 + 1, " * size + "]" """,
        r""" "X = (" + "'a + b' " * size + ")" """,
        r""" "def f():\n" + "    # +\n" * size + "    pass" """,
        r""" "if a + 1: pass\n" + "elif a + 1: pass\n" * (size // 20) """,
        r""" "X = 1" + " + 1" * size * 4 """,
        r""" "\'\'\'+" * (size + 1) """,
    ]
    factors = growth(ANCHOR_EACH_PLUS, [f"anchor_each_plus({source})" for source in sources], 500)
    # A pass over the file for each mutant would bring a factor near 16.
    assert max(factors.values()) < 5, factors


@pytest.mark.parametrize(
    ("source", "language"),
    [("let a = b + 1;\nlet c = 2;\n", "javascript"), ("a = b + 1\nprint c\n", "python")],
)
def test_where_functions_are_not_known_any_change_to_the_file_counts(source, language):
    first = anchor(source, "+", "-", language)
    assert first == anchor(source.replace("\n", "\r\n"), "+", "-", language)
    assert first != anchor(source.replace("c", "d"), "+", "-", language)
    assert first != anchor(source, "+", "*", language)


def test_a_partial_file_goes_by_hunk_and_line_or_else_by_id():
    def of(mutant, **fields):
        return Anchors(FileReport("", [], partial=True)).of(replace(mutant, **fields))

    shown = Mutant(
        "7", "unknown", Position(5, 1), Position(5, 9), "a - 1", hunk=" if a:\n-    a + 1\n+    a - 1"
    )
    assert of(shown) == of(shown, id="8")
    assert of(shown) != of(shown, start=Position(2, 1))
    assert of(shown) != of(shown, hunk=shown.hunk.replace("if a", "if b"))
    assert of(shown, lacks=(Lack.LINE,)) != of(shown, lacks=(Lack.LINE,), id="8")
    assert of(shown, hunk=" a + 1") != of(shown, hunk=" a + 1", id="8")
    assert of(shown, hunk="") != of(shown, hunk="", id="8")


def test_mutants_of_one_place_without_a_replacement_are_told_apart():
    mutant = edit("x = a + b\n", 6, 7, "", lacks=(Lack.REPLACEMENT,))
    assert len(set(anchors(FileReport("x = a + b\n", [mutant, replace(mutant, id="2")])).values())) == 2


def test_anchors_stay_what_users_have_stored():
    assert [
        anchor(SOURCE, "1e-8", "1e-07"),
        anchor(SOURCE, "> 1", ">= 1"),
        anchor(SOURCE, "lr - 1", "lr + 1"),
        anchor(SOURCE, "self.n = n + 1", "pass"),
        anchor(SOURCE, ">", ">="),
        anchor("let a = b + 1;", "+", "-", "javascript"),
        Anchors(FileReport("", [], partial=True)).of(edit("", 0, 0, "b", hunk="-a\n+b")),
    ] == [
        "d63351f423bc3b9c.95089af2f17fd33b",
        "7f7af8a8bbf09f4f.f8e548b853e9634a",
        "7f7af8a8bbf09f4f.83a69594cce0b4c2",
        "891b27e34b660a99.81991ba8d6145b6e",
        "7f7af8a8bbf09f4f.eae38d446aab1ae7",
        "28d83cff14167383.5f3f1eb8afe62cd1",
        "88213364fe5f44e4.bc241c3573f49161",
    ]


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14"])
def test_anchors_are_equal_on_other_versions_of_python(file, version):
    script = (
        # These interpreters have no packages. The report model imports msgspec, but anchors do not use it.
        "import sys; from unittest.mock import MagicMock;"
        "struct = type('Struct', (), {'__init_subclass__': lambda cls, **options: None});"
        "sys.modules['msgspec'] = sys.modules['msgspec.structs'] = MagicMock(Struct=struct);"
        "import json, pickle; sys.path.insert(0, sys.argv[1]); file = pickle.load(sys.stdin.buffer);"
        "from mutascope.report.triage.anchors import Anchors; known = Anchors(file);"
        "print(json.dumps({each.id: known.of(each) for each in file.mutants}))"
    )
    command = [find_python(version), "-IB", "-c", script, ROOT / "worker"]
    plain = SimpleNamespace(**asdict(file))
    plain.mutants = [SimpleNamespace(**asdict(each)) for each in file.mutants]
    assert json.loads(subprocess.check_output(command, input=pickle.dumps(plain))) == anchors(file)

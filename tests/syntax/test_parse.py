"""`parse` gives the tree that Python 3.14 gives, on whichever Python runs it."""

import ast
import inspect
import json
import random
import subprocess

import pytest

from harness.interpreters import find_python
from mutascope.syntax import parse, unparse

#: Each source gets this line, so that an older Python never reads its f-strings in its own way.
NEWEST = "t''\n"
COMMENT = " # é}'\"]\n"
SOURCES = [
    "type A = int",
    "type type[T, *Ts, **P,] = dict[T, f'{a}']; x = 1",
    "if a: type \\\n  É[T: (int, str) = int] = (\n  T)",
    "type = type(type); type[a] = type.b; print(type if a else b)",
    "def f[T: lambda a, b=1: a = {1: 2}, *Ts = *tuple[int, ...], **P = [int]](a: T): pass",
    "@d\nasync def f[ # [\n\n  é,\n  U: 'x]'\n](a): return 'é', a",
    "class A[T](B[T], k=f'{a['b']}'):\n\tdef m[U](self): 'é'\n\tclass ﬁ[ﬁ]: pass",
    "try: a\nexcept A, B: b\nexcept (A), b.C[1:2, 3],: c\nexcept (A, B) as e: d\nexcept: e",
    "try: a\nexcept* A, \\\n  f(f'{'é'}',\n  b): 'é'; b",
    'f"{a["b"]}" "c" f"{f"{f"{d}"}"}"',
    'x = ("é" # a\n  f"{\n  a # }"\n  + b\n}", y)',
    r"""f"{'\n'.join(a)}\N{BULLET}{{\{b}\\{c}}}\"" rf"\N{d}\n\"" """,
    'f"{a = }{b=!s}{c=:>{d}.{e!r:{f}}}{g!=h}{i==j=}{k:=5}{(l:=5)}{m:}{n, *o,}{(lambda: 1)}"',
    'def f(): f"{yield}{yield a}{ {1: 2}[1] }"',
    'f"""a"\n""{b = # c\n}\\\n{d:\n>3}"""',
    "u'a' f'{b}' '' f'' 'c'; f''; f'{a}' ''",
    't"a{ b }{c !r:{d}}{e = }" Rt"\\n{f(t"{g}")}"',
    "a = 1\r\nx = f'''{\r\n'b'}\r\n'''\rtype B = a\r",
    "match a:\n  case 'b' if f'{'c'}': type D = e",
]
INVALID = [
    "def f[](): pass",
    "def f[T, , U](): pass",
    "def f[T U](): pass",
    "def f[*T: int](): pass",
    "def f[T = ](): pass",
    "class A[T: pass",
    "type A",
    "type A = b = c",
    "a = type B = c",
    "type A[T].b = c",
    "try: a\nexcept A, B as c: d",
    "f'{}'",
    "f'{a'",
    "f'a}'",
    "f'{a b}'",
    "f'{a!x}'",
    "f'{a) + (b}'",
    "f'a\nb'",
    "f'\\N{NO SUCH NAME}'",
    "t'a' 'b'",
    "f'a' b'b'",
]


def described(node, has_places):
    """Returns a tree as plain values, without the empty fields that older Pythons lack."""
    if isinstance(node, list):
        return [described(each, has_places) for each in node]
    if not isinstance(node, ast.AST):
        return ascii(node)
    names = [*node._fields, *(node._attributes if has_places else ())]
    values = {name: getattr(node, name, None) for name in names}
    fields = {name: described(value, has_places) for name, value in values.items() if value not in (None, [])}
    return {"is": type(node).__name__, **fields}


def by_newest_python(sources, has_places=True):
    """Parses each source with the newest Python. The result is None for one that it refuses."""
    script = f"""import ast, json, sys
{inspect.getsource(described)}
def read(source):
    try:
        return described(ast.parse(source), {has_places})
    except SyntaxError:
        return None
print(json.dumps(list(map(read, json.load(sys.stdin)))))
"""
    command = [find_python("3.14"), "-W", "ignore", "-c", script]
    return json.loads(subprocess.check_output(command, input=json.dumps(sources), text=True))


class Writer:
    """Writes random programs that use the newer syntax heavily."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def some(self, make, joint=""):
        return joint.join(make() for _ in range(self.pick([1, 1, 2, 3])))

    def gap(self):
        return self.pick(["", "", "", " ", "\n", "\n\n  ", COMMENT, "\\\n"])

    def expression(self, depth=3):
        if not depth:
            return self.pick(["a", "é", "type", "1.5", "'}'", '"\\n#"', "a.b", "'''\n'''", "a != b"])
        form = self.pick(
            ["X", "X", "g(_X,_k=X)", "[X,_X]", "(X_+ X)", "a[X:_X]", "(lambda a, b=X: a)", *"SSS"]
        )
        if form == "S":
            prefixes = self.pick([["f", "F", "rf", "fR"], ["t", "rt"]])
            return self.some(lambda: self.string(self.pick(prefixes), depth - 1), " ")
        return "".join(
            self.expression(depth - 1) if each == "X" else self.gap() if each == "_" else each
            for each in form
        )

    def string(self, prefix, depth):
        quote = self.pick(["'", '"', "'''", '"""'])
        texts = [
            "a",
            "é ",
            "{{",
            "}}",
            "\\n",
            "\\\\",
            "#",
            "\\" + quote[0],
            "\\\n",
            *["\n"] * (len(quote) > 1),
        ]
        body = self.some(lambda: self.field(depth) if self.pick([0, 1]) else self.pick(texts))
        return prefix + quote + body + quote

    def field(self, depth):
        label, conversion = self.pick(["", "", "=", "= "]), self.pick(["", "", "!r", "!a "])
        spec = self.pick(["", "", ":", ":>3", ":#x", ":{a}.{é!s}f"])
        inner = self.expression(depth)
        if "{" in inner:  # when Python keeps a field's text, it misreads `#` in a nested string
            inner = inner.replace(COMMENT, "").replace("#", "@")
        return f"{{{self.gap()}{inner}{self.gap()}{label}{conversion}{spec}}}"

    def parameter(self):
        name = self.pick(["T", "É", "*Ts", "**P", f"T:{self.gap()}{self.expression(1)}"])
        return self.gap() + name + self.pick(["", f" = {self.expression(1)}"]) + self.gap()

    def statement(self):
        parameters = self.pick(["", f"[{self.some(self.parameter, ',')}]"])
        one, other = self.expression(), self.expression(1)
        return self.pick(
            [
                f"é = {one}; b = {other}",
                f"type A{parameters} = {one}; b = 1",
                f"{self.pick(['def', 'async def'])} f{parameters}(é={other}):\n    return {one}",
                f"class A{parameters}: b = {one}",
                f"try: pass\nexcept{self.pick(['', '*'])} {one}, {other}: pass",
            ]
        )


def programs():
    return [NEWEST + source for source in (*SOURCES, *(Writer(seed).statement() for seed in range(600)))]


def test_trees_and_positions_are_those_of_the_newest_python():
    sources = programs()
    for source, expected in zip(sources, by_newest_python(sources), strict=True):
        assert described(parse(source), has_places=True) == expected, source


def test_unparsed_code_means_the_same_to_the_newest_python():
    sources = [unparse(parse(source)) for source in programs()]
    for source, before, after in zip(
        programs(), by_newest_python(programs(), False), by_newest_python(sources, False), strict=True
    ):
        assert without_spelling(after) == without_spelling(before), source


def without_spelling(tree):
    """Removes what depends on spelling: the text of a t-string's expressions, and a `u` prefix."""
    if isinstance(tree, dict):
        return {name: without_spelling(value) for name, value in tree.items() if name not in ("str", "kind")}
    return list(map(without_spelling, tree)) if isinstance(tree, list) else tree


def test_what_the_newest_python_refuses_is_refused_with_its_line():
    assert by_newest_python(INVALID) == [None] * len(INVALID)
    for source in INVALID:
        with pytest.raises(SyntaxError) as caught:
            parse(f"type A[T] = int\n\n{source}\n")
        assert caught.value.lineno == 3 + source.startswith("try"), source


def test_older_code_has_the_same_tree_beside_newer_syntax():
    older = "def f(a):\n    return f'{a!r:>{b}} {c=}' 'd', f'', f'{e:}'\nclass A: pass\n"
    assert [ast.dump(each) for each in parse(older + NEWEST).body[:-1]] == [
        ast.dump(each) for each in ast.parse(older).body
    ]


@pytest.mark.parametrize(
    "source",
    [
        "\ufefftype A = 'é'",
        "\ufefftype A = 'é'".encode(),
        "# coding: latin-1\ntype A = 'é'".encode("latin-1"),
    ],
)
def test_encodings_are_honoured(source):
    value = parse(source).body[0].value
    assert (value.value, value.col_offset, value.end_col_offset) == ("é", 9, 13)


@pytest.mark.parametrize(
    "source",
    [
        b"type A = '\xff'",
        b"# coding: hex\ntype A = 1",
        "type A = 1\0",
        "type A = '\ud800'",
        "f'{" * 9999,
        "type A = " + "-" * 99999 + "1",
    ],
    ids=lambda source: ascii(source[:16]),
)
def test_any_other_fault_is_a_syntax_error(source):
    with pytest.raises(SyntaxError):
        parse(source)

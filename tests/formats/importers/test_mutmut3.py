import ast
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats.importers.samples import BANK, SHOP, applied, by_id
from mutascope.errors import BadInput
from mutascope.formats.importers import read_any, read_many
from mutascope.formats.importers.common.diffs import shared_tokens
from mutascope.formats.importers.mutmut3_source import recover
from mutascope.report.lines import Lines
from mutascope.report.model import Lack, Position

COPIES = "def x_f__mutmut_orig(a):\n    return a + 1\n\ndef x_f__mutmut_1(a):\n    return a - 1\n"
TABLE = "\nx_f__mutmut_mutants : ClassVar[MutantDict] = {\n'x_f__mutmut_1': x_f__mutmut_1\n}\n"
PICKER = "\ndef f(*args):\n    return _mutmut_trampoline(x_f__mutmut_orig, x_f__mutmut_mutants, args)\n"
HELPERS = "from typing import Annotated\n\n\ndef _mutmut_trampoline(orig, mutants, call_args):\n    pass\n"
SIGNATURE = "\nf.__signature__ = _mutmut_signature(x_f__mutmut_orig)\n"
NAME = "x_f__mutmut_orig.__name__ = 'x_f'\n"


def folder(tmp_path, code, codes=None):
    (tmp_path / "m.py").write_text(code)
    (tmp_path / "m.py.meta").write_text(json.dumps({"exit_code_by_key": codes or {"m.x_f__mutmut_1": 0}}))
    return tmp_path


@pytest.mark.parametrize("project", [SHOP, BANK], ids=["shop", "bank"])
def test_folder_gives_the_real_source_and_the_tested_code(project):
    report = read_any(project / "mutmut3/mutants")
    assert len(report.files) >= 2
    for path, file in report.files.items():
        assert (file.source, file.partial) == ((project / "project" / path).read_text("utf-8"), False)
        rewritten = ast.parse((project / "mutmut3/mutants" / path).read_text("utf-8"))
        for mutant in file.mutants:
            tested = function(rewritten, mutant.id.rpartition(".")[2])
            assert function(ast.parse(applied(file.source, mutant)), mutant.function.split(".")[-1]) == tested
            assert mutant.lacks == (Lack.OPERATOR,)


def function(tree, name):
    kinds = ast.FunctionDef, ast.AsyncFunctionDef
    node = next(node for node in ast.walk(tree) if isinstance(node, kinds) and node.name == name)
    return [ast.dump(part) for part in (node.args, *node.body)]


def test_folder_names_functions_tests_and_whole_operators():
    report = read_any(SHOP / "mutmut3/mutants")
    mutant, lines = (
        by_id(report)["shop.cart.xǁCartǁadd__mutmut_2"],
        Lines(report.files["shop/cart.py"].source),
    )
    assert (lines.text[lines.offset(mutant.start) : lines.offset(mutant.end)], mutant.replacement) == (
        "<=",
        "<",
    )
    assert (mutant.function, len(mutant.covered_by)) == ("Cart.add", 2)
    assert (report.scope, report.other_files) == ({}, ["shop/__init__.py"])


@pytest.mark.parametrize(
    "body",
    [f"\n{COPIES}{TABLE}{PICKER}{SIGNATURE}{NAME}", f"{PICKER}\n{COPIES}{TABLE}{NAME}"],
    ids=["3.3", "3.5"],
)
def test_older_layouts_are_undone_too(tmp_path, body):
    file = read_any(folder(tmp_path, f"import os\n{HELPERS}{body}")).files["m.py"]
    assert (file.source, file.mutants[0].start) == (
        "import os\n\ndef f(a):\n    return a + 1\n",
        Position(4, 14),
    )


def test_unknown_layout_gives_hunks_and_no_lines(tmp_path):
    file = read_any(folder(tmp_path, COPIES + TABLE)).files["m.py"]
    assert (file.partial, file.source) == (True, "")
    assert file.mutants[0].hunk == " def f(a):\n-    return a + 1\n+    return a - 1"
    assert Lack.LINE in file.mutants[0].lacks


def test_exit_codes_become_statuses(tmp_path):
    statuses = {0: "Survived", 3: "Killed", -11: "Killed", 5: "NoCoverage", 36: "Timeout", 34: "Ignored"}
    statuses |= {37: "CompileError", 4: "RuntimeError", 2: "Pending", None: "Pending"}
    report = read_any(folder(tmp_path, "", {f"m.x_f__mutmut_{n}": code for n, code in enumerate(statuses)}))
    assert [mutant.status for _, mutant in report.mutants()] == list(statuses.values())
    assert not report.complete


def test_one_meta_file_is_read_without_its_neighbours():
    report = read_any(SHOP / "mutmut3/mutants/shop/cart.py.meta")
    assert (report.files["shop/cart.py"].source, report.scope) == ("", {"files": "shop/cart.py"})


def test_meta_files_become_one_report():
    (report,) = read_many(sorted((BANK / "mutmut3/mutants/src/bank").glob("*.meta")))
    assert report.counts == read_any(BANK / "mutmut3/mutants").counts
    assert report.scope == {"files": "src/bank/__init__.py, src/bank/core.py, src/bank/win.py"}


def test_folder_that_lost_a_meta_file_covers_only_the_rest(tmp_path):
    shutil.copytree(SHOP / "mutmut3/mutants", tmp_path / "m", ignore=shutil.ignore_patterns("cart.py.meta"))
    report = read_any(tmp_path / "m")
    assert report.scope == {"files": "shop/stock.py"}
    assert "counts 51 mutants" in report.notes[0]


def test_broken_meta_file_is_named(tmp_path):
    (folder(tmp_path, "") / "m.py.meta").write_text('{"exit_code_by_key": {')
    with pytest.raises(BadInput, match=r"in m\.py\.meta, its JSON is cut short"):
        read_any(tmp_path)


def test_show_has_no_file_lines_and_never_a_score(read):
    report = read((SHOP / "mutmut3/show.txt").read_text("utf-8").replace(": timeout", ": killed"))
    mutant = by_id(report)["shop.cart.xǁCartǁ__init____mutmut_3"]
    assert "\n-    self.currency = currency\n+    self.currency = None\n" in mutant.hunk
    assert (mutant.lacks, report.score) == ((Lack.LINE, Lack.COLUMNS, Lack.OPERATOR), None)


def test_results_followed_by_show_count_each_mutant_once(read):
    texts = [(SHOP / "mutmut3" / name).read_text("utf-8") for name in ("results-all.txt", "show.txt")]
    assert read("".join(texts)).counts == read(texts[0]).counts


@given(st.data())
def test_recovered_functions_lie_at_their_offsets_whatever_is_missing(data):
    lines = (BANK / "mutmut3/mutants/src/bank/core.py").read_text("utf-8").splitlines(keepends=True)
    start = data.draw(st.integers(0, len(lines)))
    lines[start : start + data.draw(st.integers(0, 9))] = data.draw(
        st.sampled_from(["", '"""\n', "(\n", "@"])
    )
    source, functions = recover("".join(lines))
    assert source is None or all(
        source.startswith(each.original.rstrip(), each.offset) for each in functions.values()
    )


@given(st.text("ab <=\n", max_size=8), st.text("ab <=\n", max_size=8))
def test_shared_tokens_leave_the_whole_difference(old, new):
    head, tail = shared_tokens(old, new)
    assert old[:head] + new[head : len(new) - tail] + old[len(old) - tail :] == new

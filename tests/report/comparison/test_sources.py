"""Comparison where both reports hold the source."""

import ast
import copy
import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import ROOT
from harness.reports import make_report
from mutascope.report.comparison import Change, compare
from mutascope.report.lines import Lines
from mutascope.report.model import SURVIVORS, FileReport, Lack, Mutant, Position, Report, Status

SURVIVED, KILLED = Status.SURVIVED, Status.KILLED
CODE = """\
import torch


class Scaler:
    @staticmethod
    def clip(x, limit=2., mode='mean'):
        if x > limit: return limit * (x - 1)
        return torch.sum(x, dim=0)

    @staticmethod
    def step(n):
        n += 1
        if n % 2:
            n += 1
        n += 1
        return n
"""


def report(sources, statuses=(SURVIVED,), **fields):
    """Makes a report whose ids are meaningless, as those of an import are."""
    made = make_report(sources if isinstance(sources, dict) else {"a.py": sources}, statuses, **fields)
    for number, (_, mutant) in enumerate(made.mutants()):
        mutant.id = str(number)
    return made


def lines(base, head):
    """Returns the lines of the mutants for each kind of change, taken from the head where possible."""
    found = {}
    for file in compare(base, head).files:
        for change, old, new in file.entries:
            found.setdefault(change.value, set()).add((new or old).start.line)
    return found


def counts(base, head):
    return {change: count for change, count in compare(base, head).counts.items() if count}


@pytest.mark.parametrize("base", Status)
@pytest.mark.parametrize("head", Status)
def test_each_pair_of_verdicts(base, head):
    kinds = [
        {"Survived": "s", "NoCoverage": "s", "Killed": "d", "Timeout": "d"}.get(each, "?")
        for each in (base, head)
    ]
    change = {"ss": "unchanged", "sd": "fixed", "ds": "regressed", "s?": "unknown", "?s": "unknown"}.get(
        "".join(kinds)
    )
    assert counts(report("x = 1", [base]), report("\nx = 1", [head])) == ({change: 1} if change else {})


def ruff(*options):
    command = [sys.executable, "-m", "ruff", "format", "--isolated", *options, "-"]
    return lambda text: subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "reformat",
    [
        ruff("--line-length=30", "--config=format.quote-style='single'", "--config=indent-width=2"),
        ruff("--line-length=300", "--config=format.skip-magic-trailing-comma=true"),
        lambda text: ast.unparse(ast.parse(text)),
        lambda text: "# é𝄞\n\n" + text.replace("\n", "\r\n"),
    ],
    ids=["narrow", "wide", "unparsed", "shifted"],
)
def test_reformatted_and_renamed_code_pairs_as_the_engines_ids_do(reformat):
    paths = [*ROOT.glob("examples/halfstep/halfstep/*.py"), ROOT / "worker/mutascope/report/lines.py"]
    sources = {"a.py": CODE} | {path.name: path.read_text() for path in paths}
    base = make_report(sources, [SURVIVED])
    head = make_report({path: reformat(text) for path, text in sources.items()}, [SURVIVED])
    head.files = {f"moved/{number}.py": file for number, file in enumerate(head.files.values())}
    entries = [entry for file in compare(base, head).files for entry in file.entries]
    assert len(entries) == base.counts[SURVIVED] > 100
    assert [entry for entry in entries if entry.change != "unchanged" or entry.base.id != entry.head.id] == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("        n += 1\n        if", "        if", {"removed": {12}}),
        ("            n += 1\n", "            pass\n", {"removed": {14}}),
        ("        return n\n", "        a = b\n        n += 1\n        return n\n", {"new": {17}}),
        ("limit * (x - 1)", "(limit * x) - 1", {"removed": {7}, "new": {7}}),
        ("limit=2.,", "scale, limit=2.,", {}),
        ("    @staticmethod\n    def clip", "    def clip", {"removed": {5}}),
        ("\n\nclass", "\ndef other(n):\n    n += 1\nclass", {"new": {4}}),
        ("        return n\n", "        if A:\n            return n\n", {"new": {16}}),
    ],
)
def test_an_edit_changes_only_its_own_mutants(old, new, expected):
    found = lines(report(CODE), report(CODE.replace(old, new)))
    assert found.pop("unchanged") and found == expected


@given(st.randoms(use_true_random=False))
def test_verdicts_follow_twin_lines_through_shuffled_functions(chance):
    """Every function has the same mutants, so only its name tells them apart."""

    def side(names):
        made = report("".join("\n" * chance.randrange(3) + f"def {name}(a):\n    a += 1\n" for name in names))
        for _, mutant in made.mutants():
            mutant.status = chance.choice([SURVIVED, KILLED])
        chance.shuffle(made.files["a.py"].mutants)
        return made, {(m.function, m.replacement): m.status in SURVIVORS for _, m in made.mutants()}

    (base, before), (head, after) = (side(chance.sample("fghij", 3)) for _ in range(2))
    names = {
        (None, True): "new",
        (False, True): "regressed",
        (True, False): "fixed",
        (True, None): "removed",
        (True, True): "unchanged",
    }
    wanted = [names.get((before.get(key), after.get(key))) for key in before.keys() | after.keys()]
    assert compare(base, head).counts == {change: wanted.count(change) for change in Change}


@given(
    *[st.text("ab1 \n\t\r'\"\\#()[]{}:;,=@/*`é𝄞", max_size=40)] * 2,
    st.sampled_from(["python", "java"]),
    st.booleans(),
)
def test_any_text_compares_and_no_survivor_is_lost(one, other, language, partial):
    def side(text):
        source, chance = Lines(text), random.Random(text)
        spans = [sorted(chance.choices(range(len(text) + 1), k=2)) for _ in range(4)]
        mutants = [
            Mutant(str(n), "x", *map(source.position, span), text[:n], SURVIVED)
            for n, span in enumerate(spans)
        ]
        return Report({"a": FileReport(text, mutants, language, partial)})

    assert counts(side(one), side(one)) == {"unchanged": 4}
    found = compare(side(one), side(other)).counts
    assert 2 * found["unchanged"] + found["new"] + found["removed"] + found["unknown"] == 8


def test_files_that_swap_names_or_are_replaced_are_followed():
    other = "def area(w, h):\n    return w * h / 2\n"
    base = report({"a.py": CODE, "b.py": other, "c.py": "SIZE = 1\n"})
    head = report({"b.py": CODE, "a.py": other, "d.py": "DEPTH = 2\n"})
    result = compare(base, head)
    assert {(file.base_path, file.head_path) for file in result.files} == {
        ("a.py", "b.py"),
        ("b.py", "a.py"),
        ("c.py", None),
        (None, "d.py"),
    }
    assert (result.counts["new"], result.counts["removed"]) == (1, 1)


@pytest.mark.parametrize(
    "fields",
    [
        {"scope": {"since": "main"}},
        {"scope": {"shard": "1/2"}},
        {"survivors_only": True},
        {"unlisted": {"Killed": 1}},
    ],
    ids=str,
)
def test_what_a_partial_report_leaves_out_is_unknown_on_either_side(fields):
    whole, part = report({"a.py": "x = f(1, 2)", "b.py": "y = 1"}), report("x = f(1, 2)", **fields)
    del part.files["a.py"].mutants[0]
    assert counts(whole, part) == counts(part, whole) == {"unchanged": 1, "unknown": 2}


@pytest.mark.parametrize("fields", [{"other_files": ["b.py"]}, {"skipped_files": {"b.py": "unreadable"}}])
def test_a_file_that_was_not_selected_is_neither_removed_nor_renamed(fields):
    whole, part = (
        report({"a.py": "x = 1", "b.py": "y = 1"}),
        report({"a.py": "x = 1", "copy.py": "y = 1"}, **fields),
    )
    assert counts(whole, part) == {"unchanged": 1, "unknown": 1, "new": 1}
    assert counts(part, whole) == {"unchanged": 1, "unknown": 1, "removed": 1}


@pytest.mark.parametrize("lacks", [(), (Lack.REPLACEMENT,)])
def test_other_languages(lacks):
    def side(text, *statuses):
        source, at, mutants = Lines(text), -1, []
        for status in statuses:
            at = text.index("+", at + 1)
            mutants.append(
                Mutant("0", "Plus", source.position(at), source.position(at + 1), "-", status, lacks=lacks)
            )
        return Report({"a.js": FileReport(text, mutants, "javascript")}, tool="Stryker")

    base = side(
        "function f(a) { return a+'x' }\nconst g = a => { let b = 1; return a+'x'; }", SURVIVED, KILLED
    )
    text = '// it\'s\nconst g = (a) => {\n  let b = 1\n  return a + "x"\n}\n'
    text += 'function f(a) {\n  return a + "x";\n}\n'
    head = side(text + "function h(a) { return a + 'x' }", SURVIVED, KILLED, SURVIVED)
    assert lines(base, head) == {"regressed": {4}, "fixed": {7}, "new": {9}}


def test_another_tools_span_for_the_same_edit_is_the_same_mutant():
    ours = report("y = a <= b\n")
    theirs = copy.deepcopy(ours)
    (mutant,) = theirs.files["a.py"].mutants = [
        m for m in theirs.files["a.py"].mutants if m.replacement == "<"
    ]
    mutant.start, mutant.end = mutant.start._replace(column=1), mutant.end._replace(column=11)
    mutant.operator, mutant.replacement, mutant.status = "Other", "y = a < b", KILLED
    assert counts(ours, theirs)["fixed"] == 1


def test_a_run_that_stopped_early_still_says_which_mutants_exist():
    early = report("x = 1", [Status.PENDING], complete=False)
    assert counts(report("x = 1\ny = 2"), early) == {"unknown": 1, "removed": 1}


@pytest.mark.parametrize(
    ("other", "change"), [("pkg/renamed.py", "unknown"), ("pkg/tests/test_a.py", "removed")]
)
def test_a_file_may_have_been_renamed_to_one_that_was_not_selected(other, change):
    assert counts(report({"pkg/a.py": "x = 1"}), report({}, other_files=[other])) == {change: 1}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "if a:\n        n += 1\n    if c:\n        n += 1\n"
            "    with x:\n        if b:\n            n += 1",
            {"unchanged", "new"},
        ),
        ("with x:\n        if b:\n            n += 1\n        if a:\n            n += 1", {"unchanged"}),
        ("if c:\n        n += 1", {"unknown"}),
    ],
)
def test_twins_go_by_their_nearest_block_or_are_unknown(body, expected):
    def side(text):
        made = report(f"def f():\n    {text}\n")
        file = made.files["a.py"]
        file.mutants = [mutant for mutant in file.mutants if mutant.replacement == "2"]
        for mutant in file.mutants:
            mutant.status = KILLED if "if b" in file.source.split("\n")[mutant.start.line - 2] else SURVIVED
        return made

    found = counts(side("if a:\n        n += 1\n    if b:\n        n += 1"), side(body))
    assert found.keys() == expected


def test_one_twin_among_thousands_is_found():
    def side(numbers):
        text = "".join(
            f"a{number} = b\nn += 1\n" if number >= 0 else f"a{-number} = b\n" for number in numbers
        )
        rows = [row for row, line in enumerate(text.split("\n"), 1) if line == "n += 1"]
        statuses = [[SURVIVED, KILLED][number % 2] for number in numbers if number >= 0]
        mutants = [
            Mutant("", "n", Position(row, 6), Position(row, 7), "2", status)
            for row, status in zip(rows, statuses, strict=True)
        ]
        return Report({"a.py": FileReport(text, mutants, "Python")})

    edited = [-3000, *range(700), -700, *range(701, 2000), -3001]
    assert counts(side(range(2000)), side(edited)) == {"removed": 1, "unchanged": 999}


def test_many_identical_files_move_together():
    base, head = (report({f"{top}/m{n}/a.py": "x = 1\n" for n in range(120)}, [SURVIVED]) for top in "ab")
    assert {(file.base_path[1:], file.head_path[1:]) for file in compare(base, head).files} == {
        (path[1:],) * 2 for path in base.files
    }


@pytest.mark.parametrize(
    ("language", "old", "new"),
    [
        ("py", "def f():\n    return a + b", "\ufeffdef f():  # it's\n    return a + b"),
        ("python", "c = '\\xE9\\U0001d11e' + b", 'c = "é𝄞" + b'),
        ("php", "$c = $a + $b;", "# it's\n$c = $a + $b;"),
        ("javascript", "if (a) return a + b;", "if (a)\n  return a + b"),
        ("javascript", "i++\nc = a + b", "i++;\nc = a + b;"),
        ("java", "int f() throws E { return a + b; }", "int f()\n throws E {\n return a + b;\n}"),
    ],
)
@pytest.mark.parametrize("lacks", [(), (Lack.REPLACEMENT,)])
def test_layout_in_each_language_with_or_without_the_replacement(language, old, new, lacks):
    def side(text, lacks):
        at, source = text.index(" + ") + 1, Lines(text)
        mutant = Mutant("", "n", source.position(at), source.position(at + 1), "-", SURVIVED, lacks=lacks)
        return Report({"a": FileReport(text, [mutant], language)})

    assert counts(side(old, ()), side(new, lacks)) == {"unchanged": 1}


def test_rows_of_a_table_stay_when_one_is_added():
    table = "SIZES = [\n    1,\n    (5, 5),\n]\n"
    assert lines(report(table), report(table.replace("1,", "9,\n    1,"))) == {
        "unchanged": {3, 4},
        "new": {2},
    }

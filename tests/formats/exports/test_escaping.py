"""Whatever text a report holds, each export stays well-formed and the text stays text."""

import json
import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.reports import with_records
from mutascope.formats.exports import FORMATS
from mutascope.formats.exports.markup import prose
from mutascope.report import causes
from mutascope.report.model import FileReport, Lack, Mutant, Position, Report, Status

PIECES = [
    *"`|\\\n\r\0\x1b\x85\u2028\ud800\udc80\uffff&\"'*# 😀",
    *["```", "\n```\n", "~~~", "]]>", "<b>", "</details>", "[a](b)", "\\|", "@evil", "\n/close"],
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("@evil".join)
positions = st.builds(Position, st.integers(1, 4), st.integers(1, 9))


@st.composite
def reports(draw):
    text, other = draw(texts), draw(texts)
    start, end = sorted(draw(st.tuples(positions, positions)))
    lacks = tuple(draw(st.sets(st.sampled_from(Lack))))
    words = dict.fromkeys(("reason", "function", "cause", "description", "hunk", "next_step"), text)
    words["evidence"] = {"summary": other}
    statuses = Status.SURVIVED, Status.IGNORED
    mutants = [Mutant(text, text, start, end, other, status, lacks=lacks, **words) for status in statuses]
    check = {"case": text, "name": text, "status": "failed", "message": other}
    report = Report(
        {text: FileReport(other + text, mutants, partial=draw(st.booleans()))},
        tool=other,
        commit=text,
        scope={"since": text},
        findings=[{"rule": text, "test": text, "message": text, "path": other, "line": 1, "nextStep": other}],
        golden=[check],
        optimizers=[{"target": text, "checks": [check, {"name": None, "status": other}]}],
    )
    return with_records(report)


@given(reports())
def test_xml_and_json_are_well_formed(report):
    assert ElementTree.fromstring(FORMATS["junit"].render(report)).get("failures") == "3"
    result, finding = json.loads(FORMATS["sarif"].render(report))["runs"][0]["results"]
    [issue] = json.loads(FORMATS["codequality"].render(report))
    for each in result, finding:
        uri = each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert re.fullmatch(r"[\w%./~-]*", uri)
    # encode() refuses a lone surrogate
    assert b"\\u0000" not in json.dumps([result, finding, issue], ensure_ascii=False).encode()


@given(reports())
def test_users_text_in_markdown_stays_within_code(report):
    tokens = MarkdownIt("commonmark").enable("table").parse(FORMATS["markdown"].render(report).decode())
    inner = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inner} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not re.search("[@`|]", "".join(child.content for child in inner if child.type == "text"))
    html = [token.content for token in tokens if token.type == "html_block"]
    assert html == ["<details><summary>1 survivor</summary>\n", "</details>\n"]
    cells = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "td_open"]
    assert cells[-3:] == ["1", "1", "0.0%"] and len(cells) == 4 + 3 * bool(causes.groups(report.mutants()))


def test_only_plain_words_of_a_sentence_stand_outside_code():
    told = "Use atol=1e-3 in `f` (twice), as `g`'s 0.5% can't. See #1, GH-2, www.a.b, :tada: or deadbeef."
    assert prose(told) == (
        "Use `atol=1e-3` in `f` (twice), as `g`'s 0.5% can't. "
        "See `#1`, `GH-2`, `www.a.b`, `:tada`: or `deadbeef`."
    )

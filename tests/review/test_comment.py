"""The comment's Markdown shows the review, and text from users is never read as markup."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.reports import with_records
from harness.reviews import change, file_of, whole
from mutascope.report.sections.delta import Pragma
from mutascope.report.sections.golden import GoldenCase
from mutascope.report.wording import TERMS
from mutascope.review.annotations import annotations, workflow_commands
from mutascope.review.build import review
from mutascope.review.comment import comment, notice
from mutascope.review.gates import Gates

COMMIT, URL = "c0ffee1" + "0" * 33, "https://mutascope.example.org/compare/1/2"
PIECES = [
    *"`|\\\n\r\0\x1b\x85\u2028\ud800&\"'*_# 😀%,",
    *[
        "```",
        "\n```\n",
        "\n ````\n",
        "~~~",
        "<b>",
        "</details>",
        "<!--",
        "[a](b)",
        "![a](b)",
        "www.a.b",
        "::",
    ],
    *["@all", "#1", "!1", "GH-1", "~bug", ":tada:", "$x$", "\n/close", "\r/merge", "\n>>>\n", "1. ", "word"],
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join)


def hostile(text, other):
    head = change("a:S b:S", delta={"lines": {text: [(1, 1)], other: [(1, 1)]}, "overruled": [text, other]})
    head.files = {text: head.files["a.py"]}
    head.files[text].source = f"{other}\n{text}\n"
    for _, mutant in head.mutants():
        mutant.id = mutant.operator = mutant.cause = mutant.next_step = mutant.description = text
        mutant.replacement, mutant.function, mutant.evidence = text + other, other, {"summary": other}
    head.skipped_files = {other: text}
    head.changes.pragmas = [Pragma(text, 1, other)]
    head.golden = [{"case": text, "status": "failed", "message": other}]
    head.optimizers = [{"target": text, "checks": [{"name": other, "status": "failed", "message": text}]}]
    finding = {"test": text, "message": text, "path": other, "line": 1, "nextStep": other}
    head.findings = [{"rule": rule, **finding} for rule in ("red", text)]
    with_records(head)
    return review(head, None, Gates(0, 80, True, True), [text, other])


def assert_is_harmless(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inner = [child for token in tokens for child in token.children or ()]
    kinds = {"text", "code_inline", "strong_open", "strong_close", "link_open", "link_close"}
    assert {child.type for child in inner} <= kinds
    assert [child.attrs["href"] for child in inner if child.type == "link_open"] in ([], [URL])
    words = " ".join(child.content for child in inner if child.type == "text")
    assert not re.search(r"[@#!`|<>~$&\[\\]|GH-\d|www\.|:\w+:", words)
    html = "".join(token.content for token in tokens if token.type == "html_block")
    assert re.fullmatch(r"(<details><summary>[\w ,.]+</summary>\n</details>\n?)*", html)
    assert {token.type for token in tokens}.isdisjoint({"code_block", "blockquote_open", "ordered_list_open"})
    assert not re.search(r"^\s*(/|>>>)", markdown.replace("\r", "\n"), re.MULTILINE)
    return inner


@settings(max_examples=60)
@given(texts, texts)
def test_users_text_stays_text(text, other):
    markdown = comment(hostile(text, other), other, URL)
    assert assert_is_harmless(markdown)[-2].content == "Comparison"  # no code fence was left open


@given(texts, texts)
def test_a_notice_and_a_clean_review_are_one_harmless_line(text, other):
    for line in (notice(text, other, URL), comment(review(change(), None, Gates(0), [text]), other, URL)):
        assert len(line.splitlines()) == 1 and assert_is_harmless(line)[-2].content in (
            "Details",
            "Comparison",
        )


@settings(max_examples=40)
@given(texts, st.integers(0, 4000))
def test_a_comment_keeps_to_its_limit_in_bytes_and_says_so(text, limit):
    found = hostile(text, "😀" * 40)
    markdown = comment(found, COMMIT, URL, limit)
    assert len(markdown.encode()) <= limit
    assert markdown == comment(found, COMMIT, URL) or "for lack of room" in markdown or limit < 250
    assert_is_harmless(markdown)


@settings(max_examples=40)
@given(texts, texts)
def test_users_text_stays_within_its_workflow_command(text, other):
    for line in workflow_commands(annotations(hostile(text, other))):
        assert re.fullmatch(r"::\w+ file=[^,:\r\n]*,line=\d+,endLine=\d+,title=[^,:\r\n]*::[^\r\n]*", line)
        assert not re.search("%(?!25|0D|0A|3A|2C)", line)


def test_a_clean_change_gets_one_line_with_its_notes():
    found = review(change("a:KK", [1]), whole("a:KK"), Gates(0), ["The base is an ancestor."])
    assert comment(found, COMMIT, URL) == (
        "**Mutascope** at `c0ffee1`: No new survivors, 2 of 2 mutants on changed lines killed."
        f" The base is an ancestor. {TERMS} [Comparison]({URL})"
    )


def test_the_terms_are_explained_once_if_there_is_room():
    clean, other = (review(change(text, [1]), None, Gates(0)) for text in ("a:K", "a:SS b:S"))
    assert comment(other, COMMIT).count(TERMS) == 1
    assert comment(clean, COMMIT, limit=100) == f"**Mutascope** at `c0ffee1`: {clean.headline}"


def test_a_survivor_is_a_diff_with_its_cause_and_next_step():
    head, base = change("a:S"), whole("a:K")
    mutant = head.files["a.py"].mutants[0]
    mutant.cause, mutant.next_step = "no-assertion", "Check the result in `test_a`."
    base.files["a.py"].mutants[0].killed_by = ["tests/test_a.py::test_a"]
    markdown = comment(review(head, base, Gates()), COMMIT)
    assert "**Regressed survivor** at `a.py:1`" in markdown
    assert "```diff\n- a = x + y\n+ a = x - y\n```" in markdown
    for told in (
        "The only tests that run this code have no assertion",
        "`tests/test_a.py::test_a`",
        "Check the result in `test_a`.",
    ):
        assert told in markdown


def test_many_survivors_hide_no_other_section_and_are_summed_up():
    names = [f"f{number}.py" for number in range(20)]
    head = change(delta={"lines": {name: [(1, 3)] for name in names}, "overruled": ["mutate"]})
    head.files = {name: file_of("a:S b:S c:S", name[:-3]) for name in names}
    head.golden = [GoldenCase(case="gain", status="failed")]
    found = review(head, None, Gates())
    assert "And 10 more." in comment(found, COMMIT)
    markdown = comment(found, COMMIT, URL, 2000)
    assert f"And {60 - markdown.count('```diff')} more." in markdown
    assert all(told in markdown for told in ("`gain` fails", "`mutate`", "lack of room", "</details>", URL))
    assert len(list(workflow_commands(annotations(found)))) == 10


def test_a_link_is_only_ever_one_link_to_the_web():
    assert notice("Waiting.", COMMIT, "javascript:x") == "**Mutascope** at `c0ffee1`: Waiting."
    assert notice("", "", "https://h/a) <b>") == "**Mutascope:** [Details](https://h/a%29%20%3Cb%3E)"

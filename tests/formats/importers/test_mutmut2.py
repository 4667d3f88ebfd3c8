import plistlib
import re
import shutil

import pytest

from formats.importers.samples import BANK, SHARED, SHOP, applied, by_id, needs_shared
from mutascope.errors import BadInput
from mutascope.formats.importers import read_any, read_many
from mutascope.report.model import Lack, Status

PAGE = "a.py\n\nSurvived\n\nMutant 7\n\n--- a.py\n+++ a.py\n@@ -{0},2 +{0},2 @@\n x = 1\n-y = 1\n+y = 2\n"


@needs_shared
def test_copied_page_has_survivors_and_no_score():
    report = read_any(next(SHARED.glob("seeds/000*")))
    assert (report.counts, report.score) == ({"Survived": 13}, None)
    assert report.scope == {"files": "fairseq/optim/fp16_optimizer.py"}
    assert [by_id(report)[key].start.line for key in ("1894", "1895", "1906")] == [17, 49, 463]


def test_diff_gives_the_line_and_hunk_but_no_columns(read):
    file = read(PAGE.format(3)).files["a.py"]
    (mutant,) = file.mutants
    assert (file.partial, file.source) == (True, "\n\nx = 1\ny = 1\n")
    assert (mutant.start.line, mutant.hunk) == (4, " x = 1\n-y = 1\n+y = 2")
    assert (mutant.operator, mutant.lacks) == ("unknown", (Lack.COLUMNS, Lack.OPERATOR))


def test_far_line_gets_no_placeholder(read):
    file = read(PAGE.format(2_000_000_000)).files["a.py"]
    assert (file.source, file.mutants[0].start.line) == ("", 2_000_000_001)
    with pytest.raises(BadInput, match="impossible location"):
        read(PAGE.format(3_000_000_000))


def test_padding_and_hard_spaces_do_not_reach_the_hunk(read):
    text = PAGE.format(1)
    assert read(text.replace("\n", "  \n").replace("\n x", "\n\xa0x")) == read(text)


@pytest.mark.parametrize(
    "rest", ["Mutant 8\n", "Timeouts\n", "Mut", "Mutant 8\n\n--- a.py\n+++ a.py\n", " z = 1\n"]
)
def test_page_cut_after_a_mutant_is_refused(read, rest):
    with pytest.raises(BadInput, match="cut short"):
        read(f"{PAGE.format(1)}\n{rest}")


@pytest.mark.parametrize("name", ["html", "show-all.txt"])
def test_code_that_looks_like_markup_or_a_header_stays_code(name):
    report = read_any(BANK / "mutmut2" / name)
    assert report.counts[Status.SURVIVED] == 27
    rows = {row for _, mutant in report.mutants() for row in mutant.hunk.split("\n")}
    assert {"---1", " Survived", "-    return n & 3 < 2"} <= rows
    for path, mutant in report.mutants():
        source = (BANK / "project" / path).read_text("utf-8")
        old, new = ("\n".join(row[1:] for row in mutant.hunk.split("\n") if row[0] != sign) for sign in "+-")
        assert applied(source, mutant).rstrip() == source.replace(old, new).rstrip()


def test_tags_and_entities_in_code_are_not_html(read):
    code = 'boxes = "</pre><h3>Mutant 1</h3> &lt;"'
    report = read((SHOP / "mutmut2/html/shop/stock.py.html").read_text().replace("boxes = 0", code))
    assert report.counts.total() == 19
    assert f"\n-    {code}\n" in by_id(report)["20"].hunk


def test_page_saved_by_a_browser_is_unescaped(read):
    page = (SHOP / "mutmut2/html/shop/stock.py.html").read_text()
    assert read(page.replace("<html>", "<html><head></head>").replace(" <", " &lt;")) == read(page)


HTML = SHOP / "mutmut2/html"
ROW = re.compile(r"(</a></td>)(<td>\d+</td>)<td>\d+</td>(<td>\d+</td>)")


def rewritten(folder, change):
    for path in HTML.rglob("*.html"):
        (target := folder / path.relative_to(HTML)).parent.mkdir(exist_ok=True)
        content = change(path.read_text("utf-8"))
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.mark.parametrize("cells", [r"\1\2\3", r"\1\3\2"], ids=["2.2 to 2.4.4", "before 2.2"])
def test_index_of_an_older_release_reads_alike(tmp_path, cells):
    rewritten(tmp_path, lambda text: ROW.sub(cells, text.replace("<th>Skipped</th>", "")))
    for name in ("", "index.html"):
        assert read_any(tmp_path / name) == read_any(HTML / name)


def test_rows_of_one_file_add_up_and_the_last_has_the_page(tmp_path):
    earlier = "<tr><td><a href=''>shop/cart.py</a></td><td>5</td><td>0</td><td>3</td><td>60.00</td><td>2</td>"
    rewritten(
        tmp_path,
        lambda text: text.replace("</thead>", f"</thead>{earlier}").replace("17 out of 37", "20 out of 42"),
    )
    report = read_any(tmp_path)
    assert report.counts == {"Killed": 20, "Survived": 20, "Timeout": 2}
    assert report.files["shop/cart.py"].unlisted == {"Killed": 13, "Survived": 2}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("<th>Killed</th>", "<th>Dead</th>", "no column 'Killed'"), ("<td>0</td>", "", "row 1 of its index")],
)
def test_index_whose_columns_do_not_fit_is_refused(read, old, new, message):
    with pytest.raises(BadInput, match=message):
        read((HTML / "index.html").read_text().replace(old, new, 1))


def test_pages_as_chromium_saves_them_read_alike(browser, tmp_path):
    with browser.new_page() as tab:
        session = tab.context.new_cdp_session(tab)

        def single_file(text):
            tab.set_content(text)
            return session.send("Page.captureSnapshot")["data"]

        def complete(text):
            tab.set_content(text)
            return f"\n<!-- saved from url=(0014)about:internet -->\n{tab.content()}"

        for save in (single_file, complete):
            rewritten(tmp_path, save)
            for name in ("", "index.html", "shop/stock.py.html"):
                assert read_any(tmp_path / name) == read_any(HTML / name)


@pytest.mark.parametrize("code", ["boxes = a<b", "boxes = f(a<b, c>d)"])
def test_diff_that_a_browser_garbles_is_left_out_and_its_mutant_counts(browser, read, code):
    text = (HTML / "shop/stock.py.html").read_text().replace("boxes = 0", code)
    with browser.new_page() as tab:
        tab.set_content(text)
        saved, original = read(tab.content()), read(text)
    assert saved.counts == original.counts and "took for tags" in saved.notes[0]
    assert {key: mutant.hunk for key, mutant in by_id(saved).items()} == {
        key: "" if code in mutant.hunk else mutant.hunk for key, mutant in by_id(original).items()
    }


def with_head(text, head=""):
    body = text.removeprefix("<html><body>").replace(" <", " &lt;")
    return f"<html><head>{head}</head><body>{body}"


SAVED = {
    "wrapped lines": lambda text: (
        with_head(text, "\n").replace(" out of ", " out \nof ").replace("show holes", "show\n holes")
    ).replace("\n", "\r\n"),
    "additions of extensions": lambda text: (
        with_head(text, "<style>" + "h1 > a { color: red }\n" * 999 + "</style><script>'<h1>'</script>")
        .replace("<body>", '<body data-checked="1">')
        .replace("<pre>", '<pre class="code">')
        .replace("</body>", "</body><helper-root></helper-root>" + "<div></div>" * 999)
    ),
    "capitals": lambda text: (
        "<!DOCTYPE HTML>\n" + re.sub(r"</?\w+", lambda tag: tag[0].upper(), with_head(text))
    ),
    "web archive": lambda text: plistlib.dumps(
        {"WebMainResource": {"WebResourceData": text.encode()}}, fmt=plistlib.FMT_BINARY
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_pages_as_other_browsers_save_them_read_alike(tmp_path, way):
    rewritten(tmp_path, SAVED[way])
    for name in ("", "index.html", "shop/stock.py.html"):
        assert read_any(tmp_path / name) == read_any(HTML / name)


def test_saved_page_keeps_its_accents_whatever_charset_the_browser_declares(read):
    meta = '<meta http-equiv="Content-Type" content="text/html; charset=windows-1252">'
    page = with_head((HTML / "shop/stock.py.html").read_text().replace("boxes = 0", "größe = 0"), meta)
    assert "\n-    größe = 0\n" in by_id(read(page.encode()))["20"].hunk
    with pytest.raises(BadInput, match=r"line \d+: not UTF-8 or UTF-16 text. Save it as UTF-8"):
        read(page.encode("windows-1252"))


def test_cache_and_junit_name_a_lines_mutants_alike():
    cache, junit = (by_id(read_any(SHOP / "mutmut2" / name)) for name in (".mutmut-cache", "junit.xml"))
    assert (cache["2"].hunk, cache["2"].description) == (" FREE_SHIPPING_FROM = 50", "mutant 2 of its line")
    assert Lack.REPLACEMENT in cache["2"].lacks
    assert junit["2"] == cache["2"]
    assert [each.description for each in junit.values()] == [each.description for each in cache.values()]


def test_untested_mutants_leave_the_run_incomplete(read):
    report = read(
        (SHOP / "mutmut2/results.txt").read_text("utf-8").replace("Timed out ⏰", "Untested/skipped")
    )
    assert (report.counts[Status.PENDING], report.complete) == (2, False)


def test_results_without_a_survivor_have_no_score(read):
    report = read((SHOP / "mutmut2/results.txt").read_text("utf-8").partition("Timed")[0])
    assert (report.counts, report.survivors_only) == ({}, True)


def test_index_and_pages_become_one_report():
    folder = SHOP / "mutmut2/html"
    tests, whole = read_many([SHOP / "pytest/junit.xml", *folder.rglob("*.html")])
    assert tests.is_attachment
    assert whole == read_any(folder)
    assert (whole.scope, whole.files["shop/cart.py"].unlisted) == ({}, {"Killed": 10})
    assert read_many(sorted(folder.glob("shop/*")))[0].scope == {"files": "shop/cart.py, shop/stock.py"}


def test_index_counts_a_missing_page_and_drops_a_stale_one(tmp_path):
    shutil.copytree(SHOP / "mutmut2/html", tmp_path, dirs_exist_ok=True)
    page = tmp_path / "shop/cart.py.html"
    page.write_bytes(page.read_bytes().replace(b"shop/cart.py", b"shop/old.py"))
    report = read_any(tmp_path)
    assert report.counts == {"Killed": 17, "Survived": 18, "Timeout": 2}
    assert report.files["shop/cart.py"].unlisted == {"Killed": 10, "Survived": 8}
    assert "shop/old.py" in report.notes[0]

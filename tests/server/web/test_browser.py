"""The pages in Chromium."""

from playwright.sync_api import expect

from harness import ROOT
from harness.projects import ADD
from harness.reports import diagnosed, make_report
from harness.server.pages import assert_usable
from harness.server.processes import add_run, serving
from harness.server.sites import PASSWORD
from mutascope.report.model import Status


def test_a_real_run_from_the_project_list_to_a_survivor(project, page):
    project.write({**ADD, "pkg/a.py": "SIZE = 1\n", "tests/test_red.py": "def test_red(): 1 / 0"}).run()
    with serving(project) as url:
        page.goto(url)
        page.get_by_role("link", name="project", exact=True).click()
        page.get_by_role("link", name="Run 1", exact=True).click()
        expect(page.locator(".files tbody th")).to_have_text(["pkg/", "core.py", "a.py"])
        expect(page.get_by_role("row", name="test_red")).to_contain_text("ZeroDivisionError")
        page.get_by_role("link", name="core.py", exact=True).click()
        expect(page.locator("#L1 .keyword")).to_have_text("def")
        expect(page.locator(".mutant .verdict")).to_have_text(
            ["Survived"] * 2 + ["Survived, not covered"] * 2
        )
        survivor = page.locator("#L6 + .mutants .mutant", has_text="arithmetic")
        expect(survivor.locator("del, ins")).to_have_text(["return a - b", "return a + b"])
        expect(survivor.locator("mark")).to_have_text(["-", "+"])
        expect(survivor.locator("summary")).to_contain_text("tests/test_core.py::test_unchecked")
        for key in "jjjk":
            page.keyboard.press(key)
        expect(survivor).to_be_focused()
        page.get_by_role("link", name="Killed 2").click()
        expect(page.locator(".mutant footer").first).to_contain_text("Killed by tests/test_core.py::test_add")


def test_the_largest_group_leads_to_its_evidence_on_a_phone_without_scripts(project, browser):
    add_run(project, diagnosed({"a.py": "x = f(1, 2, 3, 4)\n"}))
    with (
        serving(project) as url,
        browser.new_context(viewport={"width": 390, "height": 800}, java_script_enabled=False) as context,
    ):
        page = context.new_page()
        for links, selector, text in [
            (["Tighten the tolerance"], ".assertion", "0.0041 (41% of tolerance)"),
            (
                ["skipped-tests"],
                ".mutant summary",
                "1 skipped test: t.py::test_cuda (no GPU)",
            ),
            (
                ["loose-tolerance", "See the 2 survivors that it lets pass"],
                ".assertion",
                "rtol=0, atol=2e-09 (kills it)",
            ),
            (["a.py"], ".mutant .next", "Tighten the tolerance in test_one."),
            (["a.py", "Killed 1"], ".mutant header", "by assertion"),
            (["Tests", "Kill matrix"], "tbody th", "test_one"),
        ]:
            page.goto(f"{url}/runs/1")
            for link in links:
                assert page.evaluate("document.documentElement.scrollWidth") == 390, page.url
                page.get_by_role("link", name=link).first.click()
            assert page.evaluate("document.documentElement.scrollWidth") == 390, page.url
            expect(page.locator(selector).first).to_contain_text(text)


def test_users_text_stays_text(project, page):
    markup = "<img src=x onerror=alert(1)>"
    project.root = project.root.with_name(f"{markup} #?%20")
    path = f"a b/{markup}#?%41é.py"
    finding = {"rule": markup, "test": markup, "message": f"{markup}\0\ud800"}
    fields = {"branch": markup, "notes": [markup], "findings": [finding], "skipped_files": {markup: markup}}
    add_run(project, make_report({path: f'x = "𝄞{markup}"\n'}, **fields))
    with serving(project) as url:
        page.goto(url)
        for link in (project.root.name, "Run 1", path.partition("/")[2]):
            page.get_by_role("link", name=link).first.click()
            expect(page.locator("main img, main details b")).to_have_count(0)
        expect(page.locator("ins")).to_have_text(f'x = "XX𝄞{markup}"')


def test_pages_fit_a_phone_and_read_without_scripts(project, browser):
    add_run(project, make_report({"long/" * 20 + "a.py": f"x = f({'a, ' * 200}1)\n"}, [Status.SURVIVED]))
    with (
        serving(project) as url,
        browser.new_context(viewport={"width": 390, "height": 800}, java_script_enabled=False) as context,
    ):
        page = context.new_page()
        for path in (
            "/",
            "/projects/project",
            "/runs/1",
            "/runs/1/compare/1?show=unchanged",
            f"/runs/1/files/{'long/' * 20}a.py",
        ):
            page.goto(url + path)
            assert page.evaluate("document.documentElement.scrollWidth") == 390, path
            expect(page.locator(".score").first).to_have_text("0.0%")


def test_an_admin_logs_in_makes_a_token_and_reads_what_it_uploads(project, page, tmp_path):
    (tmp_path / "password").write_text(PASSWORD)
    with (tmp_path / "password").open() as password:
        project.command("user", "add", "admin", "--admin", stdin=password)
    project.command("project", "add", "shop")
    with serving(project) as url:
        page.goto(f"{url}/projects/shop")
        assert_usable(page)
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("link", name="Settings").click()
        page.get_by_label("Token name").fill("<b>ci</b>")
        page.get_by_role("button", name="Make token").click()
        expect(page.get_by_role("row", name="<b>ci</b>")).to_contain_text("upload only")
        project.environment["MUTASCOPE_TOKEN"] = page.locator("#new-token").inner_text()
        text = (ROOT / "tests/samples/shop/mutmut2/show-all.txt").read_text()
        timeouts = text.partition("Survived")[0]
        project.write({"base.txt": timeouts, "head.txt": timeouts.replace("Timed out ⏰", "Survived 🙁")})
        for name in ("base.txt", "head.txt"):
            printed = project.command("upload", name, "--url", url, "--project=shop")
        page.goto(printed.split()[-1])
        expect(page.locator(".lead .score")).to_have_text("n/a")
        page.get_by_role("link", name="Compare with run 1").click()
        expect(page.locator(".mutant .verdict")).to_have_text(["Regressed"] * 2)
        page.get_by_title("See it in its file").first.click()
        expect(page.locator(".mutant:target :is(del, ins)")).to_have_text(["boxes += 1", "boxes = 1"])
        expect(page.locator("#L1")).to_have_count(0)
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()
        page.go_back()
        expect(page.get_by_label("Password")).to_be_visible()
        page.get_by_role("link", name="API").click()
        page.get_by_text("Compare Runs").click()
        expect(page.get_by_role("button", name="Try it out")).to_be_visible()

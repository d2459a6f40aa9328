"""Reports of real runs, in Chromium."""

import csv
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tomli_w
from playwright.sync_api import expect
from sites import HOSTILE, check_site
from sources import BROKEN, WORKLOAD, GitRepository, history, source_plan, work
from support import SCORE, cli, cli_json, write

EXAMPLE = "https://example.org/"
PNG = b"\x89PNG"
# Where the first item of a mark with this field is drawn.
PLACE_OF = """(figure, field) => {
    const view = figure.view, box = figure.querySelector("canvas").getBoundingClientRect(), [left, top] = view.origin();
    const items = view.scenegraph().root.items[0].items.flatMap((mark) => mark.items);
    const item = items.find((item) => item.href && item.datum[field] !== undefined), pad = view.padding();
    const y = item.y2 === undefined ? item.y : (item.y + item.y2) / 2;
    return { x: box.x + left + pad.left + item.x, y: box.y + top + pad.top + y };
}"""


def draw_charts(page):
    """Scrolls to every chart so that it is drawn, and returns them all."""
    for figure in page.locator("figure.live").all():
        figure.scroll_into_view_if_needed()
        expect(figure).to_contain_class("drawn", timeout=60_000)
    return page.locator("figure")


def download(page, control):
    """Clicks a link or a button, and returns the content of the file that it saves."""
    with page.expect_download() as started:
        control.click()
    return Path(started.value.path()).read_bytes()


def csv_of_changes(page):
    return page.locator("xpath=//h2[.='Changes']/following::a[.='CSV']").first


def point_at(page, field):
    """Moves the mouse to the first chart's first item with this field, and returns that place."""
    figure = draw_charts(page).first
    page.mouse.move(**(place := figure.evaluate(PLACE_OF, field)))
    return place


@pytest.fixture
def served():
    Path("site").mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path("site").absolute())
    ) as server:
        (thread := threading.Thread(target=server.serve_forever)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
        thread.join()


def test_from_the_overview_through_a_history_to_a_diff_and_a_log(browse):
    repo = history(GitRepository(), 5, {2: BROKEN, 3: work(1000)})
    repo.commit(work(1100) | {"<b>.txt": HOSTILE}, f"{HOSTILE}\n\nThe body.")
    repo.commit({"note": "last"})
    source = {"releases": [{"name": HOSTILE, "at": repo.revisions[3]}], "commit_url": EXAMPLE + "{revision}"}
    plan = source_plan(repo, WORKLOAD | {"name": HOSTILE}, source=source | {"build": "echo compiling; make -s"})
    cli("sweep", plan, "--from", repo.revisions[0], "--step", 2, "--rounds", 2)
    cli("bisect", plan, "--good", repo.revisions[4])
    cli("report", "--out", "site")
    pages = check_site("site", [EXAMPLE])
    assert f"The culprit is {repo.revisions[5][:12]} ({HOSTILE})" in pages["index.html"].text
    home = Path("site").absolute().as_uri()
    with browse(f"{home}/index.html", home) as page:
        page.get_by_role("link", name="NORUN").first.click()
        page.locator("tr:target").get_by_text("log", exact=True).click()
        expect(page.locator("tr:target pre")).to_contain_text("undeclared")
        page.get_by_role("link", name="kerncost", exact=True).click()
        page.get_by_role("link", name="4 revisions, 1 change").click()
        expect(page.locator("h1")).to_have_text(f"History of {HOSTILE}")
        figure = draw_charts(page).first
        whole = figure.evaluate("figure => figure.view.scale('x').domain()")
        page.get_by_role("button", name="Zoom in").press("Enter")
        page.wait_for_function(
            "low => document.querySelector('figure').view.scale('x').domain()[0] > low", arg=whole[0]
        )
        page.get_by_role("checkbox").press("Space")
        picture = ElementTree.fromstring(download(page, page.get_by_role("button", name="SVG")))
        assert {"score (% of the first level)", "A"} <= set(picture.itertext())
        page.reload()
        page.mouse.click(**point_at(page, "after"))
        page.get_by_text("diff", exact=True).first.click()
        expect(page.locator("details[open] .added").last).to_contain_text("n < 1100")
        assert (
            page.get_by_role("link", name=repo.revisions[5][:12], exact=True).get_attribute("href")
            == EXAMPLE + repo.revisions[5]
        )
        page.go_back()
        place = point_at(page, "repeats")
        expect(page.locator("#vg-tooltip-element")).to_contain_text("Change 0")
        page.mouse.click(**place)
        expect(page.locator("h1")).to_have_text(f"Revision {repo.revisions[0][:12]}")
        page.get_by_role("link", name=HOSTILE).first.click()
        page.get_by_role("link", name="build").first.click()
        expect(page.locator(":target pre")).to_be_visible()
        expect(page.locator(":target pre")).to_contain_text("compiling")


@pytest.fixture
def run_id():
    line = 'printf "%s\\n" "$TEXT"; echo score: $((100 * A + 10 * B + $$ % 3))'
    workloads = [{"name": f"{HOSTILE}{number}", "command": line, "metrics": SCORE} for number in range(5)]
    factors = {"env.A": [1, 2], "env.B": [0, 1], "env.TEXT": [HOSTILE]}
    plan = {"name": HOSTILE, "factors": factors, "workloads": workloads, "stop": {"rounds": 3}}
    return cli_json("run", write("plan.toml", tomli_w.dumps(plan)))["run"]


@pytest.mark.slow
def test_a_run_on_a_web_server(browse, served, run_id):
    cli("report", "--out", "site")
    check_site("site")
    with browse(served, served, color_scheme="dark") as page:
        page.get_by_role("link", name=run_id[:8]).first.press("Enter")
        expect(page.locator("h1")).to_have_text(f"Run {run_id[:8]}: {HOSTILE}")
        sections = {"Changes", "Loss matrix", "Values", "Other metrics", "Losses", "Settings", "How to repeat it"}
        assert sections <= set(page.locator("h2").all_inner_texts())
        forest = draw_charts(page).first
        ground = forest.locator("svg").evaluate("svg => svg.style.backgroundColor")
        assert ground == page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
        assert download(page, forest.get_by_role("button", name="PNG")).startswith(PNG)
        page.get_by_role("button", name="Light or dark").press("Enter")
        expect(forest.locator("svg")).to_have_css("background-color", "rgb(255, 255, 255)")
    with browse(f"{served}runs/{run_id}/index.html", served, java_script_enabled=False) as page:
        rows = csv.DictReader(download(page, csv_of_changes(page)).decode().splitlines())
        expected = [row["change_percent"] for row in cli_json("show")["comparisons"] if row["primary"]]
        assert sorted(float(row["change_percent"]) for row in rows) == sorted(expected)
        page.get_by_role("link", name=f"{HOSTILE}0").first.click()
        page.get_by_text("log", exact=True).first.press("Enter")
        expect(page.locator("details[open] pre")).to_contain_text(f"{HOSTILE}\nscore: ")


@pytest.mark.slow
def test_one_page_needs_no_other_file(browse, run_id):
    cli("report", "last", "--out", "mail/run.html")
    assert [path.name for path in Path("mail").iterdir()] == ["run.html"]
    check_site("mail")
    url = Path("mail/run.html").absolute().as_uri()
    with browse(url, url, color_scheme="dark") as page:
        expect(page.locator("figure text").first).to_have_css("fill", "rgb(228, 232, 238)")
        assert b"var(--" not in download(page, page.get_by_role("button", name="SVG").first)
        assert download(page, page.get_by_role("button", name="PNG").first).startswith(PNG)
        assert b"change_percent" in download(page, csv_of_changes(page))
        page.get_by_role("link", name=f"{HOSTILE}1").first.click()
        expect(page.locator("h1:target")).to_have_text(f"Trials of {HOSTILE}1")

"""What a team does with the site, in Chromium, on a desktop and on a phone."""

import csv
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect
from servers import execute
from sites import HOSTILE, check_site
from sources import WORKLOAD, GitRepository, history, source_plan, work
from support import SCORE, cli, cli_json, invented, write, write_plan
from workers import submit

from kerncost.model.targets import Machine
from kerncost.store.store import Store

WIDTHS = (1280, 390)
# The boxes of the elements that match a selector, and that reach beyond the window or are cut by an ancestor.
OUT_OF_VIEW = """(selector) => [...document.querySelectorAll(selector)].filter((element) => {
    const box = element.getBoundingClientRect();
    const frame = (element.closest(".scroll") ?? document.body).getBoundingClientRect();
    return box.width > 0 && (box.left < 0 || box.right > Math.min(innerWidth, frame.right) + 1);
}).map((element) => element.textContent)"""
LEVEL_COLUMNS = ("level_before", "level_after")
# The heights of a history chart's flat bars.
DRAWN_LEVELS = """(figure) => {
    const own = (item) => (item.datum?.end === undefined ? [] : [item.datum.value]);
    const levels = (item) => [...own(item), ...(item.items ?? []).flatMap(levels)];
    return levels(figure.view.scenegraph().root);
}"""


@pytest.fixture
def visit(browse):
    """Gives a function that writes the site, and then yields one of its pages at each width."""

    def at_each_width(path, *options):
        cli("report", "--out", "site", *options)
        check_site("site")
        home = Path("site").absolute().as_uri()
        for width in WIDTHS:
            with browse(f"{home}/{path}", home, viewport={"width": width, "height": 800}) as page:
                yield page
                assert page.evaluate("document.documentElement.scrollWidth") <= width

    return at_each_width


def add_run(number, name, host, baseline=(10, 11, 12), other=(20, 21, 23)):
    run, trials = invented(baseline, other, name=f"load {number}" if number > 2 else "common load")
    machine = Machine(f"machine {number}", {"hostname": host, "cpu": "Some CPU", "kernel": f"6.{number}.0"})
    started = datetime(2026, 5, number, tzinfo=UTC)
    with Store() as store:
        store.add_run(replace(run, id=f"{number:08x}", name=name, started=started, machines={"local": machine}), trials)


def test_runs_are_searched_filtered_sorted_and_set_side_by_side(visit):
    add_run(1, "zeta", "lab1")
    add_run(2, HOSTILE, "lab2", other=(30, 31, 33))
    add_run(3, "alpha", "lab1")
    for page in visit("index.html"):
        page.get_by_role("link", name=re.compile("all runs", re.IGNORECASE)).first.click()
        listed = page.locator(".finder .scroll tbody tr:visible a")
        expect(listed).to_have_text(["00000003", "00000002", "00000001"])
        page.locator("[name=words]").fill("LOAD common")
        expect(listed).to_have_text(["00000002", "00000001"])
        page.locator("[name=machine]").select_option("lab1")
        expect(listed).to_have_text(["00000001"])
        expect(page.locator(".finder h3")).to_have_text("1 of 3 runs")
        page.reload()
        page.locator("[name=since]").fill("2026-05-02")
        expect(listed).to_have_text(["00000003", "00000002"])
        page.locator("[name=since]").fill("")
        if page.viewport_size["width"] == 390:
            page.locator("[name=order]").select_option(label="name, descending")
        else:
            page.get_by_role("button", name="name").dblclick()
        expect(listed).to_have_text(["00000001", "00000003", "00000002"])
        page.get_by_label("Compare 00000001").check()
        page.get_by_label("Compare 00000002").check()
        page.reload()
        pair = page.locator(".side-by-side")
        expect(pair.locator("tr.differs", has_text="6.1.0")).to_contain_text("6.2.0")
        expect(pair.locator("tr", has_text="+94%")).to_contain_text("+185%")
        expect(pair).to_contain_text(HOSTILE)
        assert page.evaluate(OUT_OF_VIEW, ".finder td") == []


def test_the_labs_queue_workers_and_machines_are_shown(visit, postgres):
    add_run(1, "first", "lab1")
    (job,) = submit(write_plan({"command": "true"}, name="nightly.toml"), "--target", "lab1")
    execute(postgres, "INSERT INTO machines (name, failures, aside) VALUES ('lab1', 3, 'Connection refused')")
    for page in visit("index.html"):
        expect(page.locator("main")).to_contain_text("1 waiting")
        page.get_by_role("link", name="Queue, workers and machines").click()
        expect(page.locator("tr", has_text="set aside: Connection refused")).to_contain_text("lab1")
        expect(page.locator("tr", has_text="waiting")).to_contain_text(str(job))
        expect(page.locator("main")).to_contain_text("no worker is up", ignore_case=True)
        assert page.evaluate(OUT_OF_VIEW, "td") == []


def test_each_change_and_its_verdict_are_in_view(visit):
    repository = history(GitRepository(), 4, {2: work(1500)})
    name = "a_workload_with_a_long_name_and_no_blank_in_it"
    plan = source_plan(repository, WORKLOAD | {"name": name})
    cli("sweep", plan, "--from", repository.revisions[0], "--step", 1, "--rounds", 3)
    run = cli_json("try", plan, "--revision", repository.revisions[0], "--rounds", 4)["run"]
    for page in visit("index.html"):
        expect(page.locator("td", has_text=re.compile(r"\+[45]\d")).first).to_be_visible()
        assert page.evaluate(OUT_OF_VIEW, ".cards td") == []
        page.get_by_role("link", name=run[:8]).first.click()
        expect(page.locator("td", has_text="faster").first).to_be_visible()
        assert page.evaluate(OUT_OF_VIEW, ".cards td") == []
        assert page.locator(".cards td", has_text="faster").count()


def test_a_lopsided_interval_has_both_bounds(visit):
    add_run(1, "noisy", "lab1", baseline=(10, 14, 6, 12, 8), other=(16, 19, 13, 18, 14.5))
    (comparison,) = cli_json("show")["comparisons"]
    low, high = comparison["interval_percent"]
    assert high - comparison["change_percent"] > comparison["change_percent"] - low > 0
    for page in visit("runs/00000001/index.html"):
        cell = page.locator("td", has_text=re.compile(r"^\+\d+% \(")).first.inner_text()
        shown = re.match(r"\+\d+% \(\+(\d+) to \+(\d+)\)", cell)
        assert 0 <= low - int(shown[1]) < 1
        assert 0 <= int(shown[2]) - high < 1


def test_a_bill_has_one_interval_for_each_item(visit):
    line = "echo score: $(( 100 + 20 * ${#A} + 5 * ${#B} + $$ % 3 ))"
    with Path(write_plan({"name": "w", "command": line, "metrics": SCORE}, configs={}, rounds=4)).open("a") as file:
        file.write('[attribute]\nfirst = ["env.A"]\nsecond = ["env.B"]\n')
    document = cli_json("attribute", "plan.toml")
    items = {tuple(item["cost"]["interval_percent"]) for item in document["bills"][0]["items"]}
    for page in visit(f"runs/{document['run']}/index.html"):
        headings = page.locator("h2").all_inner_texts()
        assert not {"Changes", "Loss matrix"} & set(headings)
        assert page.evaluate(OUT_OF_VIEW, ".cards td") == []
    shown = set()
    for path in Path("site/runs", document["run"]).glob("index-*.csv"):
        for row in csv.DictReader(path.read_text().splitlines()):
            if row.get("metric", "score") != "score":
                continue
            lows = [column for column, cell in row.items() if re.search("low.percent$", column) and cell]
            shown |= {(float(row[low]), float(row[re.sub("low(?=.percent$)", "high", low)])) for low in lows}
    assert shown
    assert shown <= items


def test_a_history_agrees_with_its_chart_its_headings_and_its_links(visit):
    repository = history(GitRepository(), 6, {3: work(1500)})
    metrics = SCORE | {"twice": {"pattern": r"twice: (\S+)", "unit": "ms", "better": "lower"}}
    workload = WORKLOAD | {"command": "./program | awk '{ print; print \"twice:\", 2 * $2 }'", "metrics": metrics}
    plan = source_plan(repository, workload, source={"follow": {"metrics": ["twice"]}})
    cli("sweep", plan, "--from", repository.revisions[0], "--step", 1, "--rounds", 3)
    for page in visit("index.html"):
        rows = page.locator(".cards").filter(has_text="levels in the chart").first.locator("tbody tr")
        expect(rows).to_have_count(2)
        expect(page.locator("main")).to_contain_text("have confirmed 2 changes")
        page.get_by_role("link", name="6 revisions, 1 change").last.click()
        expect(page.locator("h3", has_text="2 confirmed changes")).to_be_visible()
        expect(rows).to_have_count(2)
        figure = page.locator("figure.live").first
        figure.scroll_into_view_if_needed()
        expect(figure).to_contain_class("drawn", timeout=60_000)
        (table,) = Path("site/history").glob("*/index-*-confirmed-changes.csv")
        levels = {float(row[key]) for row in csv.DictReader(table.read_text().splitlines()) for key in LEVEL_COLUMNS}
        drawn = sorted(set(figure.evaluate(DRAWN_LEVELS)))
        # The chart is in seconds.
        assert drawn == pytest.approx(sorted(level / 1000 for level in levels), rel=1e-4)
        page.get_by_role("link", name=re.compile("confirmed in run")).first.click()
        page.locator("summary", has_text="Changes of the other metrics").click()
        page.get_by_role("link", name=re.compile("twice")).first.click()
        expect(page.locator("h1")).to_contain_text("twice")
        expect(page.locator("figure").first).to_contain_text("twice")


def test_a_redacted_site_works_and_shows_no_name(visit):
    rows = [
        f"zebra7,vm.swappiness on 12.2.0.1,{side},{level + n}\n"
        for side, level in (("a", 10), ("b", 20))
        for n in range(3)
    ]
    cli("import", write("zebra7.csv", "target,workload,config,seconds\n" + "".join(rows)))
    add_run(1, "to ip_10.1.2.5", "vm")
    for page in visit("index.html", "--redact"):
        page.get_by_role("link", name=re.compile("all runs", re.IGNORECASE)).first.click()
        page.locator("[name=words]").fill("vm.swappiness 12.2.0.1")
        page.locator(".finder tbody tr:visible a").click()
        expect(page.locator("main")).to_contain_text("vm.swappiness on 12.2.0.1")
        assert "zebra7" not in page.content() + page.url
        page.go_back()
        expect(page.locator("[name=machine] option").last).to_contain_text("[host")
        assert not re.search(r"zebra7|10\.1\.2\.5", page.content())

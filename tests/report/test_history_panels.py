"""The page of a history with several configs and metrics, in Chromium."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from guarded_program import CONFIGS, guarded, repository
from playwright.sync_api import expect
from sites import HOSTILE, check_site
from sources import WORKLOAD, source_plan
from support import SCORE, cli


@pytest.mark.slow
def test_one_chart_has_every_config_cost_and_metric(browse):
    repo = repository(4, guarded(1000, 1100, faults=5), {2: guarded(1000, 1300, faults=5)})
    workload = WORKLOAD | {"metrics": SCORE | {"faults": {"pattern": r"faults: (\S+)", "better": "lower"}}}
    source = {"between": "reboot", "follow": {"configs": "all", "metrics": "faults"}}
    plan = source_plan(repo, workload, configs={"off": CONFIGS["off"], HOSTILE: CONFIGS["on"]}, source=source)
    cli("sweep", plan, "--from", repo.revisions[0], "--step", 3, "--rounds", 2)
    cli("bisect", plan, "--good", repo.revisions[0], "--config", HOSTILE, "--cost")
    cli("report", "--out", "site")
    pages = check_site("site")
    assert sum("--cost" in page.text for page in pages.values()) == 1
    (path,) = [path for path in pages if path.startswith("history/")]
    assert f"work, cost of {HOSTILE} against off" in pages[path].text
    home = Path("site").absolute().as_uri()
    with browse(f"{home}/{path}", home) as page:
        expect(page.locator("figure")).to_contain_class("drawn", timeout=60_000)
        with page.expect_download() as started:
            page.get_by_role("button", name="SVG").click()
        texts = set(ElementTree.parse(started.value.path()).getroot().itertext())
    titles = {"score (s), lower is better", "cost in score (% of the baseline)", "faults, lower is better"}
    assert titles <= texts
    assert any(text.endswith(" points") for text in texts)
    assert any(text.startswith(f"{HOSTILE[:10]}") for text in texts)

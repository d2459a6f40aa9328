"""The scaling curves on a run's page, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from sites import HOSTILE
from support import SCORE, cli, write_plan


@pytest.mark.slow
def test_the_page_has_a_band_for_each_config_and_names_its_axes(browse):
    sizes = ("1k", "4k", "64k")
    configs = {
        f"{index}-{size}": {"env.KIND": kind, "env.SIZE": size}
        for index, kind in enumerate(["plain", HOSTILE])
        for size in sizes
    }
    workload = {"name": "work", "command": "echo score: ${SIZE%k}.$$", "metrics": SCORE}
    cli("run", write_plan(workload, configs=configs, rounds=3))
    cli("report", "last", "--out", "run.html")
    url = Path("run.html").absolute().as_uri()
    with browse(url, url) as page:
        chart = page.locator("figure", has_text="work score by env.SIZE")
        expect(chart.locator("g.mark-area path")).to_have_count(2)
        expect(chart.locator("g.mark-line path")).to_have_count(2)
        for text in ("score (ms); lower is better", "env.SIZE (bytes)", "env.KIND=plain", *sizes):
            expect(chart).to_contain_text(text)

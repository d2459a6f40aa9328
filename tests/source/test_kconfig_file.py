"""The setting `kconfig_file`. Kconfig itself runs in tests/system/test_narrowing.py."""

import pytest
from sources import GitRepository, source_plan
from support import GETPPID, cli, write

import kerncost
from kerncost.experiment.campaigns.setup import history_key
from kerncost.source.kconfig_file import kconfig_fragment
from kerncost.source.pinned import PinnedSource

CONFIG = 'CONFIG_HZ=250\n# CONFIG_SMP is not set\nCONFIG_LOCALVERSION=""\n'
CONFIGS = {"old": {}, "new": {"kconfig_file": "new.config"}}


@pytest.fixture
def repository():
    repository = GitRepository()
    repository.commit({"Makefile": ""})
    return repository


def plan_with(repository, content):
    write("new.config", content)
    preset = {"preset": "linux", "outputs": None}
    return kerncost.load_plan(source_plan(repository, GETPPID, source=preset, configs=CONFIGS, baseline="new"))


def fragment(repository, content):
    plan = plan_with(repository, content)
    source = PinnedSource(plan)
    return kconfig_fragment(source, source.variant(plan.configs[1].settings))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_windows_has_saved_gives_the_same_options(repository, encoding):
    content = CONFIG.replace("\n", "\r\n").encode(encoding)
    assert fragment(repository, content) == 'CONFIG_HZ=250\nCONFIG_SMP=n\nCONFIG_LOCALVERSION=""\n'


def test_a_line_from_a_web_page_counts(repository):
    assert fragment(repository, "#\xa0CONFIG_SMP\xa0is not set\n") == "CONFIG_SMP=n\n"


def test_a_file_without_options_is_refused(repository):
    with pytest.raises(kerncost.InputError, match="has no Kconfig options"):
        fragment(repository, "HZ=250\n")


def test_other_contents_start_another_history(repository):
    def key(content):
        plan = plan_with(repository, content)
        return history_key(plan, PinnedSource(plan), None)

    assert key(CONFIG) == key(CONFIG) != key("CONFIG_HZ=100\n")


def test_it_needs_the_linux_preset(repository):
    assert 'needs preset = "linux"' in cli("narrow", source_plan(repository, configs=CONFIGS), status=2).stderr

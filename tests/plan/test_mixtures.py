"""The differences between two configs, and the mixtures between them."""

from hypothesis import given
from hypothesis import strategies as st
from support import GETPPID, make_plan

from kerncost.experiment.campaigns.differences import find_mixtures
from kerncost.model.differences import SettingChange
from kerncost.plan.mixtures import Mixtures, mixed_settings, setting_changes

LINES = st.lists(st.sampled_from(["a", "a=1", "a=2", "b-c=1", "b_c=2", "d", "e=x,y"]), max_size=6).map(" ".join)


def mixtures_of(old, new):
    plan = make_plan(GETPPID, configs={"old": old, "new": new})
    mixtures = find_mixtures(plan, plan.configs[1].settings, None, print)
    return [mixtures.settings(count) for count in range(len(mixtures.differences) + 1)]


def test_each_parameter_of_a_command_line_is_one_difference():
    old, new = "quiet console=a console=b audit=0", "console=c audit=0 nosmt"
    assert [mixture["cmdline"] for mixture in mixtures_of({"cmdline": old}, {"cmdline": new})] == [
        old,
        "console=a console=b audit=0",
        "console=c audit=0",
        new,
    ]


@given(LINES, LINES)
def test_no_changes_give_the_baselines_flags_and_all_give_the_others_in_their_order(old, new):
    baseline, other = {"cmdline": old}, {"cmdline": new}
    changes = list(setting_changes(baseline, other))
    assert mixed_settings(baseline, other, []) == baseline
    assert not changes or mixed_settings(baseline, other, changes).get("cmdline", "") == new


def test_a_sysctl_that_only_one_config_sets_is_left_alone_in_the_other():
    old, new = {"sysctl.vm.a": "1", "sysctl.vm.b": "1"}, {"sysctl.vm.b": "2", "sysctl.vm.c": "3"}
    assert mixtures_of(old, new) == [old, {"sysctl.vm.b": "1"}, {"sysctl.vm.b": "2"}, new]


def test_a_setting_that_needs_another_moves_with_it():
    new = {"planted.every": "2", "planted.cost": "5%", "env.A": "1"}
    assert mixtures_of({}, new) == [{}, {"planted.every": "2", "planted.cost": "5%"}, new]


def test_mixtures_after_the_last_kconfig_option_share_the_other_configs_build():
    other = {"kconfig_file": "new.config", "env.A": "1", "env.B": "1"}
    changes = [("CONFIG_A", "y", None), ("CONFIG_B", "n", "y"), ("env.A", None, "1"), ("env.B", None, "1")]
    differences = [[SettingChange(*change)] for change in changes]
    mixtures = Mixtures({"kconfig.A": "y"}, other, differences, {"CONFIG_A": "y", "CONFIG_B": "n"})
    assert [(mixtures.settings(count), mixtures.own_kconfig(count)) for count in range(4)] == [
        ({"kconfig.A": "y"}, None),
        ({}, {"CONFIG_B": "n"}),
        ({"kconfig_file": "new.config"}, None),
        ({"kconfig_file": "new.config", "env.A": "1"}, None),
    ]

"""The reader of Kconfig's .config."""

from kerncost.formats.kconfig import parse_kconfig

CONFIG = """\
#
# Automatically generated file; DO NOT EDIT.
#
CONFIG_CC_VERSION_TEXT="gcc-12 (Debian 12.2.0-14) 12.2.0"
CONFIG_CMDLINE="quiet # a=\\"b\\""
CONFIG_HZ=250
CONFIG_PHYSICAL_START=0x1000000
CONFIG_EXT4_FS=m
CONFIG_SCSI_DC395x=m
# CONFIG_KASAN is not set
# end of Memory Debugging
"""
OPTIONS = {
    "CONFIG_CC_VERSION_TEXT": '"gcc-12 (Debian 12.2.0-14) 12.2.0"',
    "CONFIG_CMDLINE": '"quiet # a=\\"b\\""',
    "CONFIG_HZ": "250",
    "CONFIG_PHYSICAL_START": "0x1000000",
    "CONFIG_EXT4_FS": "m",
    "CONFIG_SCSI_DC395x": "m",
    "CONFIG_KASAN": "n",
}


def test_every_kind_of_value_is_kept_as_written():
    assert parse_kconfig(CONFIG) == OPTIONS


def test_a_file_saved_on_windows_reads_the_same():
    options_only = CONFIG[CONFIG.index("CONFIG_") :]
    assert parse_kconfig("\ufeff" + options_only.replace("\n", "\r\n")) == OPTIONS


def test_the_last_line_about_an_option_counts():
    text = "CONFIG_A=y\n# CONFIG_A is not set\n# CONFIG_B is not set\nCONFIG_B=m"
    assert parse_kconfig(text) == {"CONFIG_A": "n", "CONFIG_B": "m"}


def test_an_assignment_in_a_comment_is_skipped():
    assert parse_kconfig("# CONFIG_A=y\nnot a config\n") == {}

"""Secrets on a kernel's command line. The flags are those of dracut, systemd, Anaconda, cloud-init and the kernel."""

import pytest

from kerncost.settings.boot_secrets import without_boot_secrets
from kerncost.settings.definitions import all_definitions
from kerncost.settings.kernel_options import cmdline_values


@pytest.mark.parametrize(
    ("flag", "shown"),
    [
        ("rd.iscsi.password=hunter2", "rd.iscsi.password=[secret]"),
        ("inst.vncpassword=hunter2", "inst.vncpassword=[secret]"),
        ("rootpw=hunter2", "rootpw=[secret]"),
        ("cifspass=hunter2", "cifspass=[secret]"),
        ("API_KEY=hunter2", "API_KEY=[secret]"),
        ("k3os.token=hunter2", "k3os.token=[secret]"),
        ("systemd.set_credential=passwd.plaintext-password.root:hunter2", "systemd.set_credential=[secret]"),
        ('wifi.psk="hunter2 and more"', "wifi.psk=[secret]"),
        ('"wifi.psk=hunter2 and more"', '"wifi.psk=[secret]"'),
        ("netroot=iscsi:bob:hunter2@10.0.0.1::3260::iqn.a:b", "netroot=iscsi:[secret]@10.0.0.1::3260::iqn.a:b"),
        ("root=live:https://bob:hun@ter2@example.org/a.img", "root=live:https://[secret]@example.org/a.img"),
        ("ds=nocloud;s=https://hunter2@example.org/", "ds=nocloud;s=https://[secret]@example.org/"),
        ("inst.ks=https://example.org/ks?sig=hunter2", "inst.ks=https://example.org/ks?[secret]"),
    ],
)
def test_a_secret_is_hidden_and_its_neighbours_stay(flag, shown):
    hidden = without_boot_secrets(f"ro {flag} pti=on")
    assert hidden == f"ro {shown} pti=on"
    assert without_boot_secrets(hidden) == hidden


def test_other_flags_stay_as_they_are():
    flags = [flag for definition in all_definitions() for flag in definition.flags]
    flags += ["iommu.passthrough=1", "vconsole.keymap=de", "crashkernel=1G-4G:192M@16M", "memmap=4G@12G", "nopku"]
    flags += ["root=UUID=0a3407de-014b-458b-b5c1-848e92a327a3", "rootflags=subvol=@", "rd.luks.uuid=luks-1"]
    assert "spec_store_bypass_disable=off" in flags
    assert without_boot_secrets(" ".join(flags)) == " ".join(flags)


def test_a_command_line_is_split_as_the_kernel_reads_it():
    line = (
        'BOOT_IMAGE=/vmlinuz-6.1 ro console=tty0 console=ttyS0 no-kvmclock "dyndbg=file a.c +p" kerncost.boot=1f -- x'
    )
    assert cmdline_values(line) == {"ro": "", "console": "tty0 ttyS0", "no_kvmclock": "", "dyndbg": "file a.c +p"}

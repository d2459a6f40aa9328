"""Kernels that come in several packages, and kernels that cannot be read."""

import os
import subprocess
from pathlib import Path

import pytest
from scripted import image_for
from scripted_linux import TARGET
from support import GETPPID, cli, make_plan, need, write, write_plan

from kerncost.errors import InputError
from kerncost.targets.kernels import find_kernel

RELEASE = "6.8.0-31-generic"
IMAGE, MODULES = f"linux-image-{RELEASE}", f"linux-modules-{RELEASE}"


def build_package(name, files, depends="kmod"):
    for path, content in files.items():
        write(f"{name}/{path}", content)
    write(f"{name}/DEBIAN/control", f"Package: {name}\nVersion: 1\nArchitecture: all\nDepends: {depends}\n")
    subprocess.run([need("dpkg-deb"), "--build", name], check=True, capture_output=True)
    return f"{name}.deb"


@pytest.fixture
def ubuntu(monkeypatch, scratch):
    """The two packages of a kernel, split as Ubuntu splits them."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch / "cache"))
    image = Path(image_for("aarch64", f"Linux version {RELEASE} #31")).read_bytes()
    return [
        build_package(IMAGE, {f"boot/vmlinuz-{RELEASE}": image}, f"kmod, linux-base (>= 4.5), {MODULES}"),
        build_package(MODULES, {f"lib/modules/{RELEASE}/kernel/fs/9p/9p.ko": "module"}),
    ]


def test_a_list_of_packages_is_one_kernel_in_a_config_a_factor_and_a_guest(ubuntu):
    plan = make_plan(GETPPID, configs={"a": {}, "b": {"kernel": ubuntu}}, target={"kind": "qemu", "kernel": ubuntu})
    assert plan.with_absolute_kernel(plan.configs[1].settings)["kernel"] == plan.target.guest.kernel
    kernel = find_kernel(plan.target.guest.kernel)
    assert (kernel.release, kernel.has_module("9p"), kernel.why_without_modules) == (RELEASE, True, None)


def test_a_package_without_its_modules_is_refused_and_its_companion_named(ubuntu, linux):
    configs = {"a": {}, "b": {"kernel": ubuntu[0]}}
    plan = write_plan(GETPPID, configs=configs, target=TARGET | {"allow": ["reboot", "install"]})
    assert f"{IMAGE}.deb has no modules. Fetch {MODULES} too" in cli("run", plan, status=2).stderr


def test_a_package_without_an_image_names_the_packages_that_it_points_to(ubuntu):
    meta = build_package("linux-image-7.3-amd64", {}, "linux-binary-7.3-amd64 (= 1), linux-modules-7.3-amd64 (= 1)")
    with pytest.raises(InputError, match=r"Fetch linux-binary-7\.3-amd64 and linux-modules-7\.3-amd64 too"):
        find_kernel(meta)


def test_packages_of_two_kernels_are_refused(ubuntu):
    other = build_package("linux-modules-6.9", {"lib/modules/6.9/kernel/a.ko": ""})
    with pytest.raises(InputError, match="different kernels"):
        find_kernel(" + ".join([*ubuntu, other]))


def test_a_damaged_zstd_module_is_named():
    need("zstd")
    os.renames(image_for("x86_64", "Linux version 6.1 #1"), "tree/boot/vmlinuz-6.1")
    write("tree/lib/modules/6.1/kernel/9p.ko.zst", "cut short")
    with pytest.raises(InputError, match=r"9p\.ko\.zst cannot be unpacked"):
        find_kernel("tree").read_modules(["9p"])


def test_one_file_may_have_a_plus_in_its_name():
    os.rename(image_for("x86_64", "Linux version 6.1 #1"), "a + b")
    plan = make_plan(GETPPID, target={"kind": "qemu", "kernel": "a + b"})
    assert find_kernel(plan.target.guest.kernel).release == "6.1"


def test_a_running_kernel_that_only_root_may_read_gets_advice(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(os.path, "exists", lambda path: str(path).startswith("/boot/"))
    with pytest.raises(InputError, match=r"only root may read .* Name its package"):
        find_kernel("host")

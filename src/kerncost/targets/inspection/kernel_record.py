"""Reads how a running kernel is configured, so that it can be compared with another."""

import gzip
import re
import zlib
from collections.abc import Callable
from contextlib import suppress

from kerncost.formats.kconfig import NOT_SET, parse_kconfig
from kerncost.model.kernels import CURRENT_CLOCKSOURCE, THP_ENABLED, UNREADABLE, Area, KernelRecord
from kerncost.settings.boot_secrets import without_boot_secrets
from kerncost.settings.definitions import catalogue_for
from kerncost.settings.facts import CMDLINE, FLAWS_FOLDER, expand_wildcard, read_facts
from kerncost.settings.host import Host, read_host_file
from kerncost.settings.kernel_options import cmdline_values, is_ignored
from kerncost.targets.connection.agent import Agent
from kerncost.targets.inspection.settling import CLOCKSOURCE, await_final_clock
from kerncost.targets.kernels import Kernel

_MM = "/sys/kernel/mm"
_HUGE_PAGE_FILES = (
    THP_ENABLED,
    "transparent_hugepage/defrag",
    "transparent_hugepage/shmem_enabled",
    "transparent_hugepage/use_zero_page",
    "transparent_hugepage/hugepages-*/enabled",
    "transparent_hugepage/khugepaged/defrag",
    "transparent_hugepage/khugepaged/max_ptes_none",
    "transparent_hugepage/khugepaged/pages_to_scan",
    "transparent_hugepage/khugepaged/scan_sleep_millisecs",
    "hugepages/hugepages-*/nr_hugepages",
)
_SYSCTLS = "/proc/sys"
# Interfaces come and go, and their names may change from boot to boot.
_OF_ONE_INTERFACE = re.compile(r"net\.\w+\.(conf|neigh)\.(?!(all|default)$)")


class _UnreadError(Exception):
    """An area cannot be read. The message says why."""


def _require(values: dict[str, str], reason: str) -> dict[str, str]:
    if not values:
        raise _UnreadError(reason)
    return values


def _read_named(host: Host, facts: dict[str, str]) -> dict[str, str]:
    """Takes facts by name, and returns the values of those that can be read by the same names."""
    values = read_facts(host, facts.values())
    return {name: values[fact] for name, fact in facts.items() if fact in values}


def _mitigations(host: Host) -> dict[str, str]:
    if host.os == "Linux":
        facts = {name: f"flaw:{name}" for name in host.list_folder(FLAWS_FOLDER)}
    else:
        definitions = catalogue_for(host.os, host.architecture).definitions
        facts = {definition.name: definition.reads for definition in definitions if definition.exposes}
    return _require(_read_named(host, facts), "the kernel does not report its mitigations")


def _clocksource(host: Host) -> dict[str, str]:
    await_final_clock(host)
    fact = CLOCKSOURCE if host.os == "Linux" else "sysctl:kern.timecounter.hardware"
    return _require(_read_named(host, {CURRENT_CLOCKSOURCE: fact}), "the kernel does not report its clocksource")


def _huge_pages(host: Host) -> dict[str, str]:
    if "mm" not in host.list_folder("/sys/kernel"):
        raise _UnreadError(f"there is no {_MM}")
    paths = [path for file in _HUGE_PAGE_FILES for path in expand_wildcard(host, f"{_MM}/{file}")]
    return {THP_ENABLED: "unsupported"} | _read_named(host, {path.removeprefix(f"{_MM}/"): path for path in paths})


def _cmdline(host: Host) -> dict[str, str]:
    return cmdline_values(_require(host.read([CMDLINE]), f"{CMDLINE} cannot be read")[CMDLINE])


def _kconfig_text(agent: Agent, kernel: Kernel | None) -> str:
    """Returns the running kernel's .config, or "". Its own copy comes first, since that cannot be out of date."""
    with suppress(OSError, EOFError, zlib.error):
        if text := gzip.decompress(agent.read_bytes("/proc/config.gz")):
            return text.decode(errors="replace")
    if kernel:
        # The machine's own file for this release may be that of another build.
        return kernel.read_config()
    release, _ = agent.uname()
    return read_host_file(agent, f"/boot/config-{release}") or read_host_file(agent, f"/lib/modules/{release}/config")


def _kconfig(agent: Agent, kernel: Kernel | None) -> dict[str, str]:
    options = parse_kconfig(_kconfig_text(agent, kernel))
    _require(options, "there is no /proc/config.gz, and no config file came with the image")
    return {name: without_boot_secrets(value) for name, value in options.items() if value != NOT_SET}


def _sysctls_under(host: Host, folder: str, entries: list[str]) -> dict[str, str]:
    """Returns the sysctls among these entries of a folder, and in the folders among them."""
    names = {}
    for entry in entries:
        path = f"{folder}/{entry}"
        name = path.removeprefix(f"{_SYSCTLS}/").replace("/", ".")
        if not is_ignored(Area.SYSCTL, name) and not _OF_ONE_INTERFACE.match(name):
            names[path] = name
    texts = host.read(list(names))
    values = {}
    for path, name in names.items():
        if path in texts:
            values[name] = without_boot_secrets(" ".join(texts[path].split()))
        elif inner_entries := host.list_folder(path):
            values |= _sysctls_under(host, path, inner_entries)
        else:
            values[name] = UNREADABLE
    return values


def _sysctls(host: Host) -> dict[str, str]:
    return _require(_sysctls_under(host, _SYSCTLS, host.list_folder(_SYSCTLS)), f"there is no {_SYSCTLS}")


def read_kernel_record(agent: Agent, kernel: Kernel | None) -> KernelRecord:
    """Reads all areas that can be read. `kernel` is what kerncost has booted; None for a machine's own kernel."""
    readers: dict[Area, Callable[[Agent], dict[str, str]]] = {
        Area.MITIGATIONS: _mitigations,
        Area.CLOCKSOURCE: _clocksource,
    }
    if agent.os == "Linux":
        readers[Area.HUGE_PAGES] = _huge_pages
        readers[Area.CMDLINE] = _cmdline
        readers[Area.KCONFIG] = lambda agent: _kconfig(agent, kernel)
        readers[Area.SYSCTL] = _sysctls
    values: dict[str, dict[str, str]] = {}
    unread: dict[str, str] = {area: "kerncost reads that only on Linux" for area in Area if area not in readers}
    for area, read in readers.items():
        try:
            values[area] = read(agent)
        except _UnreadError as error:
            unread[area] = str(error)
    return KernelRecord(values, unread)

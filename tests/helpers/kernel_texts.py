"""A fake machine that has only the files in which Linux reports on its mitigations."""

from kerncost.settings import cmdline
from kerncost.settings.facts import FLAWS_FOLDER
from kerncost.settings.system import SystemSettings


class FakeHost:
    """A Linux host made of `texts`: the CPU's `flags`, the files of flaws by name, and any other file by its path."""

    os = "Linux"

    def __init__(self, texts, command_line="", architecture="x86_64"):
        self.architecture = architecture
        self.files = {name if name.startswith("/") else f"{FLAWS_FOLDER}/{name}": text for name, text in texts.items()}
        self.files |= {"/proc/cpuinfo": f"flags\t: {texts['flags']}", "/proc/cmdline": command_line}

    def read(self, paths):
        return {path: self.files[path] for path in paths if path in self.files}

    def list_folder(self, folder):
        return []


def verify_boot(default_texts, booted_texts, settings, default_line="", architecture="x86_64"):
    """Returns the state and the problem, given what the default boot reads and what a boot with `settings` reads."""
    system = SystemSettings.from_host(FakeHost(default_texts, default_line, architecture), {})
    return system.verify(FakeHost(booted_texts, " ".join(boot_line(system, settings)), architecture), settings)


def problem_in_boot(default_texts, booted_texts, settings, default_line="", architecture="x86_64"):
    """Returns only the problem that `verify_boot` finds."""
    return verify_boot(default_texts, booted_texts, settings, default_line, architecture)[1]


def boot_line(system, settings):
    """Returns the flags with which the system would boot for these settings."""
    request = system.boot_request(settings)
    return cmdline.compose(system.default_facts["/proc/cmdline"], request.dropped, request.flags)

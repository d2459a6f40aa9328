"""A machine that is only the files in which Linux reports on its mitigations."""

from kerncost.settings import cmdline
from kerncost.settings.facts import FLAWS
from kerncost.settings.system import System


class Files:
    """`texts` has the CPU's `flags`, the files of flaws by name, and any other file by its path."""

    os = "Linux"

    def __init__(self, texts, line="", architecture="x86_64"):
        self.architecture = architecture
        self.files = {name if name.startswith("/") else f"{FLAWS}/{name}": text for name, text in texts.items()}
        self.files |= {"/proc/cpuinfo": f"flags\t: {texts['flags']}", "/proc/cmdline": line}

    def read(self, paths):
        return {path: self.files[path] for path in paths if path in self.files}

    def names_in(self, folder):
        return []


def verified(usual, now, settings, default_line="", architecture="x86_64"):
    """The state and the problem, if the default boot reads `usual` and a boot with these settings reads `now`."""
    system = System.of(Files(usual, default_line, architecture), {})
    return system.verify(Files(now, " ".join(boot_line(system, settings)), architecture), settings)


def problem(usual, now, settings, default_line="", architecture="x86_64"):
    return verified(usual, now, settings, default_line, architecture)[1]


def boot_line(system, settings):
    request = system.boot_request(settings)
    return cmdline.composed(system.usual["/proc/cmdline"], request.dropped, request.flags)

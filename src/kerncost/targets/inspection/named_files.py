"""Reads, on a machine, the files and the variables that shell text names."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from kerncost.formats.shell import paths_in, variables_in
from kerncost.formats.text import printable
from kerncost.model.inputs import SYSTEM, Inputs
from kerncost.targets.connection.agent import Agent, FileStatus

# These change by themselves, or are written more often than read.
_NO_INPUTS = re.compile(r"/(proc|sys|dev|run|var/run|var/log)/.*|.*\.(log|pid|lock)")
_SYSTEM_FILES = re.compile(r"/(usr/)?(bin|sbin|lib\w*)/.*|/etc/.*")
_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|k|z|mk)?sh\b")
_LARGEST_SCRIPT = 256 << 10
_MOST_SCRIPTS, _MOST_WORDS, _LONGEST_PATH = 50, 3000, 1024
# These never count: they hold secrets, of which not even a digest is stored, or do not shape a result.
_NEVER_INPUTS = re.compile(
    r".*(TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|_KEY).*|PWD|OLDPWD|_|SHLVL|JOBS|TMPDIR|KERNCOST_.*|PG[A-Z]+"
)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/@]*:[^/@]*@")
# These describe a terminal, a login or a CI job. They count only where the text names them.
_OF_A_SESSION = re.compile(
    r"SHELL|USER|LOGNAME|MAIL|HOSTNAME|COLUMNS|LINES|LANG|LANGUAGE|PS[0-4]|EDITOR|VISUAL|BROWSER|STY|MOTD_SHOWN"
    r"|DISPLAY|XAUTHORITY|SESSION_MANAGER|INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET|MAKEOVERRIDES|EXECUTOR_NUMBER"
    r"|CI|BUILD_(ID|NUMBER|TAG|URL|DISPLAY_NAME)|.*(COLOR|PAGER|_PROXY|_proxy|_PROMPT).*"
    r"|(TERM|HIST|PROMPT|LESS|WINDOW|TMUX|WSL|MANAGERPID|MAKE_TERM|BUILDKITE|CIRCLE).*"
    r"|(LC|XDG|DBUS|DESKTOP|WAYLAND|GNOME|KDE|KONSOLE|VTE|KITTY|ALACRITTY|WEZTERM|VSCODE|WT|SSH|GPG|SUDO|DOAS|GIT"
    r"|SYSTEMD|MEMORY_PRESSURE|CI|GITHUB|GITLAB|RUNNER|ACTIONS|JENKINS|JOB|RUN|PYTEST)_.*"
)


def file_digest(path: str, status: FileStatus) -> str:
    return f"{SYSTEM}{status.digest}" if _SYSTEM_FILES.fullmatch(path) else status.digest


def _is_ignored(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass
class NamedFiles:
    """The files that some shell text reads, directly or through the shell scripts that it runs."""

    # Each by its label.
    paths: dict[str, str] = field(default_factory=dict)
    statuses: dict[str, FileStatus] = field(default_factory=dict)
    scripts: set[str] = field(default_factory=set)
    # The variables that the text and those scripts name.
    variables: set[str] = field(default_factory=set)

    @property
    def inputs(self) -> Inputs:
        return {label: file_digest(path, self.statuses[label]) for label, path in self.paths.items()}

    def update(self, other: "NamedFiles") -> None:
        self.paths |= other.paths
        self.statuses |= other.statuses
        self.scripts |= other.scripts
        self.variables |= other.variables


def _places(word: str, folder: str | None, search_path: Sequence[str]) -> list[tuple[str, str]]:
    """Where a word may be found: each path, with the label that it would have."""
    if "\0" in word or len(word) > _LONGEST_PATH:
        return []
    places = []
    if word.startswith("/") or folder:
        path = posixpath.normpath(posixpath.join(folder or "/", word))
        places.append((path, path))
    if "/" not in word:
        places += [(posixpath.join(place, word), f"the program {word}") for place in search_path]
    return places


def named_files(
    agent: Agent, text: str, variables: Mapping[str, str], folder: str | None, ignored: Sequence[str]
) -> NamedFiles:
    """Relative paths start in `folder`; without one they are left out. `ignored` has patterns of paths."""
    search_path = [place for place in variables.get("PATH", "").split(":") if place.startswith("/")]
    found, seen, written = NamedFiles(), set[str](), set[str]()
    texts: list[tuple[str, str | None]] = [(text, None)]
    while texts:
        text, script_folder = texts.pop()
        named = paths_in(text, variables, script_folder)
        found.variables |= variables_in(text)
        written.update(path for word in named.written for path, _ in _places(word, folder, ()))
        words = [word for word in dict.fromkeys(named.read) if word not in seen][: max(_MOST_WORDS - len(seen), 0)]
        seen.update(words)
        places = dict(place for word in words for place in _places(word, folder, search_path))
        new: dict[str, str] = {}
        for path, status in agent.files([path for path in places if not _NO_INPUTS.fullmatch(path)]).items():
            label = printable(places[path])
            is_usable = status.size and (places[path] == path or status.is_executable)
            is_ignored = _is_ignored(path, ignored) or _is_ignored(posixpath.basename(path), ignored)
            if is_usable and label not in found.paths and not is_ignored:
                found.paths[label] = path
                if status.size <= _LARGEST_SCRIPT and not _SYSTEM_FILES.fullmatch(path):
                    new[path] = label
        for path, content in agent.read(list(new)).items():
            is_script = path.endswith((".sh", ".bash")) or _SHELL_SCRIPT.match(content)
            if is_script and len(found.scripts) < _MOST_SCRIPTS:
                found.scripts.add(new[path])
                texts.append((content, posixpath.dirname(path) or "."))
    statuses = agent.files([path for path in found.paths.values() if path not in written], with_digest=True)
    found.paths = {label: path for label, path in found.paths.items() if path in statuses}
    found.statuses = {label: statuses[path] for label, path in found.paths.items()}
    return found


def input_variables(environment: Mapping[str, str], named: set[str], ignored: Sequence[str]) -> dict[str, str]:
    """The variables that can shape a result. `ignored` has patterns of names."""
    return {
        name: value
        for name, value in environment.items()
        if not (_NEVER_INPUTS.fullmatch(name) or _PASSWORD_IN_ADDRESS.search(value) or _is_ignored(name, ignored))
        and (name in named or not _OF_A_SESSION.fullmatch(name))
    }


def variable_inputs(variables: Mapping[str, str]) -> Inputs:
    return {
        f"${printable(name)}": hashlib.sha256(os.fsencode(value)).hexdigest()[:12] for name, value in variables.items()
    }

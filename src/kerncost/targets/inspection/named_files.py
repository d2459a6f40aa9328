"""Finds a command's inputs on a machine: the files and the variables that its shell text names."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from kerncost.formats.shell import paths_in, variables_in
from kerncost.formats.text import printable
from kerncost.model.inputs import SYSTEM_FILE_PREFIX, Inputs
from kerncost.targets.connection.agent import Agent, FileStatus

# These change by themselves, or are written more often than read.
_VOLATILE_FILES = re.compile(r"/(proc|sys|dev|run|var/run|var/log)/.*|.*\.(log|pid|lock)")
_SYSTEM_FILES = re.compile(r"/(usr/)?(bin|sbin|lib\w*)/.*|/etc/.*")
_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|k|z|mk)?sh\b")
_LARGEST_SCRIPT = 256 << 10
_MOST_SCRIPTS = 50
_MOST_WORDS = 3000
_LONGEST_PATH = 1024
# These never count: they hold secrets, of which not even a digest is stored, or do not shape a result.
_EXCLUDED_VARIABLES = re.compile(
    r".*(TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|_KEY).*|PWD|OLDPWD|_|SHLVL|JOBS|TMPDIR|KERNCOST_.*|PG[A-Z]+"
)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/@]*:[^/@]*@")
# These describe a terminal, a login or a CI job. They count only where the text names them.
_SESSION_VARIABLES = re.compile(
    r"SHELL|USER|LOGNAME|MAIL|HOSTNAME|COLUMNS|LINES|LANG|LANGUAGE|PS[0-4]|EDITOR|VISUAL|BROWSER|STY|MOTD_SHOWN"
    r"|DISPLAY|XAUTHORITY|SESSION_MANAGER|INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET|MAKEOVERRIDES|EXECUTOR_NUMBER"
    r"|CI|BUILD_(ID|NUMBER|TAG|URL|DISPLAY_NAME)|.*(COLOR|PAGER|_PROXY|_proxy|_PROMPT).*"
    r"|(TERM|HIST|PROMPT|LESS|WINDOW|TMUX|WSL|MANAGERPID|MAKE_TERM|BUILDKITE|CIRCLE).*"
    r"|(LC|XDG|DBUS|DESKTOP|WAYLAND|GNOME|KDE|KONSOLE|VTE|KITTY|ALACRITTY|WEZTERM|VSCODE|WT|SSH|GPG|SUDO|DOAS|GIT"
    r"|SYSTEMD|MEMORY_PRESSURE|CI|GITHUB|GITLAB|RUNNER|ACTIONS|JENKINS|JOB|RUN|PYTEST)_.*"
)


def file_digest(path: str, status: FileStatus) -> str:
    """Returns a file's digest as an input, with a mark if the file belongs to the operating system."""
    return f"{SYSTEM_FILE_PREFIX}{status.digest}" if _SYSTEM_FILES.fullmatch(path) else status.digest


def _is_ignored(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass
class NamedFiles:
    """The files that some shell text reads, directly or through the shell scripts that it runs."""

    # The first three go by a file's label, which is its path, or "the program NAME" for one that is found in PATH.
    paths: dict[str, str] = field(default_factory=dict)
    statuses: dict[str, FileStatus] = field(default_factory=dict)
    scripts: set[str] = field(default_factory=set)
    # The variables that the text and those scripts name.
    variables: set[str] = field(default_factory=set)

    @property
    def inputs(self) -> Inputs:
        """The digest of each file, by its label."""
        return {label: file_digest(path, self.statuses[label]) for label, path in self.paths.items()}

    def update(self, other: "NamedFiles") -> None:
        """Adds the files and variables of other shell text."""
        self.paths |= other.paths
        self.statuses |= other.statuses
        self.scripts |= other.scripts
        self.variables |= other.variables


def _candidate_paths(word: str, folder: str | None, search_path: Sequence[str]) -> dict[str, str]:
    """Returns the paths that a word may stand for, each with the label that the file would have."""
    if "\0" in word or len(word) > _LONGEST_PATH:
        return {}
    labels = {}
    if word.startswith("/") or folder:
        path = posixpath.normpath(posixpath.join(folder or "/", word))
        labels[path] = path
    if "/" not in word:
        labels |= {posixpath.join(program_folder, word): f"the program {word}" for program_folder in search_path}
    return labels


def _add_existing_files(
    agent: Agent, candidates: Mapping[str, str], ignored: Sequence[str], files: NamedFiles
) -> dict[str, str]:
    """Adds those candidates to `files` that exist and count as inputs. Returns those that may be shell scripts."""
    possible_scripts = {}
    for path, status in agent.stat_files([path for path in candidates if not _VOLATILE_FILES.fullmatch(path)]).items():
        label = printable(candidates[path])
        is_from_search_path = candidates[path] != path
        if not status.size or (is_from_search_path and not status.is_executable) or label in files.paths:
            continue
        if _is_ignored(path, ignored) or _is_ignored(posixpath.basename(path), ignored):
            continue
        files.paths[label] = path
        if status.size <= _LARGEST_SCRIPT and not _SYSTEM_FILES.fullmatch(path):
            possible_scripts[path] = label
    return possible_scripts


def find_named_files(
    agent: Agent, text: str, variables: Mapping[str, str], folder: str | None, ignored: Sequence[str]
) -> NamedFiles:
    """Returns the files that shell text reads, also through scripts, apart from any that it writes.

    Relative paths start in `folder`; without one they are left out. `ignored` has patterns of paths.
    """
    search_path = [entry for entry in variables.get("PATH", "").split(":") if entry.startswith("/")]
    files = NamedFiles()
    seen_words: set[str] = set()
    written_paths: set[str] = set()
    # Shell text that is still to be searched, with the folder of the script that it is from.
    pending: list[tuple[str, str | None]] = [(text, None)]
    while pending:
        text, script_folder = pending.pop()
        named = paths_in(text, variables, script_folder)
        files.variables |= variables_in(text)
        for word in named.written:
            written_paths.update(_candidate_paths(word, folder, ()))
        candidates: dict[str, str] = {}
        for word in named.read:
            if word not in seen_words and len(seen_words) < _MOST_WORDS:
                seen_words.add(word)
                candidates |= _candidate_paths(word, folder, search_path)
        possible_scripts = _add_existing_files(agent, candidates, ignored, files)
        for path, content in agent.read(list(possible_scripts)).items():
            is_script = path.endswith((".sh", ".bash")) or _SHELL_SCRIPT.match(content)
            if is_script and len(files.scripts) < _MOST_SCRIPTS:
                files.scripts.add(possible_scripts[path])
                pending.append((content, posixpath.dirname(path) or "."))
    statuses = agent.stat_files([path for path in files.paths.values() if path not in written_paths], with_digest=True)
    files.paths = {label: path for label, path in files.paths.items() if path in statuses}
    files.statuses = {label: statuses[path] for label, path in files.paths.items()}
    return files


def input_variables(environment: Mapping[str, str], named: set[str], ignored: Sequence[str]) -> dict[str, str]:
    """Returns the variables that can shape a result. `named` are those in the text; `ignored` has patterns."""
    return {
        name: value
        for name, value in environment.items()
        if not (_EXCLUDED_VARIABLES.fullmatch(name) or _PASSWORD_IN_ADDRESS.search(value) or _is_ignored(name, ignored))
        and (name in named or not _SESSION_VARIABLES.fullmatch(name))
    }


def variable_inputs(variables: Mapping[str, str]) -> Inputs:
    """Returns the digest of each variable's value, under the label $NAME."""
    return {
        f"${printable(name)}": hashlib.sha256(os.fsencode(value)).hexdigest()[:12] for name, value in variables.items()
    }

"""A plan's source, with each name in it fixed to one revision or one content."""

import base64
import hashlib
import json
import os
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.text import read_bytes
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.plan.resolve import Plan
from kerncost.plan.schema import QuirkTable
from kerncost.plan.sections.targets import absolute
from kerncost.plan.variants import with_pins
from kerncost.settings import levels
from kerncost.source.cvs import Cvs
from kerncost.source.git import Git
from kerncost.source.mail import as_mbox, has_diff
from kerncost.source.repository import Repository, parse_date
from kerncost.source.series import FILE_LIMIT, PatchSeries, require_patches, series_in, series_in_folder

# In place of a patch's file: the changes of the user's work tree.
UNCOMMITTED = "uncommitted"
_MOST_PATCHES_NAMED = 2


def digest(*parts: object) -> str:
    """Returns a short hash of values that JSON can hold, or of bytes."""
    text = json.dumps(parts, sort_keys=True, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def packed(content: bytes) -> str:
    """Returns a file's content as a plan holds it: compressed, in Base64."""
    return base64.b64encode(zlib.compress(content)).decode()


def is_file(config: str) -> bool:
    """True if a part of a preset's `config` is a file, and not a name such as "defconfig"."""
    return "/" in config


@dataclass(frozen=True)
class Variant:
    """What one config builds: a revision, its patches and its build options."""

    revision: str
    patches: tuple[str, ...] = ()
    # The settings kconfig_file, kconfig.NAME and build.NAME.
    options: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        options = (f"{name}={value}" for name, value in self.options)
        return " + ".join([short_revision(self.revision), *self.patches, *options])

    @property
    def short_name(self) -> str:
        """The name for a message, without the folders of the patches. Of many patches it names only the last."""
        names = tuple(Path(patch).name for patch in self.patches)
        if len(names) > _MOST_PATCHES_NAMED:
            names = (f"{len(names)} patches up to {names[-1]}",)
        return str(replace(self, patches=names))

    def extends(self, other: "Variant") -> bool:
        """True if this is the other's source with further patches."""
        count = len(other.patches)
        return self.revision == other.revision and len(self.patches) > count and self.patches[:count] == other.patches

    @property
    def kconfig_file(self) -> str | None:
        """The name of its file of Kconfig options, if it has one."""
        return dict(self.options).get(levels.KCONFIG_FILE)

    def options_of(self, family: str) -> dict[str, str]:
        """Returns the options of the family "kconfig" or "build", without that prefix."""
        return {name.partition(".")[2]: value for name, value in self.options if name.startswith(f"{family}.")}


class PinnedSource:
    """A plan's repository and files. Each name is looked up once, so a branch that moves cannot change a run."""

    def __init__(self, plan: Plan, repository: Repository | None = None) -> None:
        """Opens the plan's repository, unless that is given."""
        if not plan.source:
            raise InputError(f"the plan {plan.name} has no [source] to build. `kerncost init source` writes one.")
        self.table = table = plan.source
        self._folder = plan.folder
        if not repository:
            repository = Cvs(table.repo, table.module) if table.module else Git(table.repo, table.revision)
        self.repository = repository
        self._revisions = dict(table.pinned.revisions)
        self._files = dict(table.pinned.files)
        self._series: dict[str, PatchSeries] = {}
        self._folder_warnings: dict[str, list[str]] = {}

    def for_plan(self, plan: Plan) -> "PinnedSource":
        """Returns the source of another plan of the same repository, without opening that again."""
        return PinnedSource(plan, self.repository)

    def revision(self, name: str) -> str:
        """Returns the full id of a branch, a tag, a date or a short id."""
        if name not in self._revisions:
            self._revisions[name] = self.repository.resolve(name)
        return self._revisions[name]

    def _read(self, name: str) -> bytes:
        if name != UNCOMMITTED:
            path = Path(absolute(self._folder, name))
            if name not in self.table.config and os.path.isdir(path):
                series = require_patches(series_in_folder(path), name)
                self._folder_warnings[name] = series.warnings
                return as_mbox(patch.diff for patch in series.patches)
            data = read_bytes(path, FILE_LIMIT)
            if not data.strip():
                raise InputError(f"{name} is empty")
            return data
        data = self.repository.uncommitted()
        if not data.strip():
            raise InputError(f"{self.table.repo} has no uncommitted changes")
        if len(data) > FILE_LIMIT:
            raise InputError(f"the uncommitted changes are larger than {FILE_LIMIT >> 20} MiB. Ignore what is built.")
        return data

    def content(self, name: str) -> bytes:
        """Returns a patch or a configuration file, as it was when it was first read. A folder becomes an mbox."""
        if name not in self._files:
            self._files[name] = packed(self._read(name))
        try:
            return zlib.decompress(base64.b64decode(self._files[name]))
        except (ValueError, zlib.error):
            raise InputError(f"source.pinned: the copy of {name} is damaged. Remove it to read the file.") from None

    def series(self, name: str) -> PatchSeries:
        """Returns the patches in a file or a folder that the plan names."""
        if name not in self._series:
            series = require_patches(series_in(self.content(name), name), name)
            self._series[name] = PatchSeries(series.patches, self._folder_warnings.get(name, []) + series.warnings)
        return self._series[name]

    def diffs(self, name: str, revision: str) -> list[tuple[str, bytes]]:
        """Returns the name and the diff of each patch in a file or a folder, for the plain files of a revision."""
        diffs = []
        for patch in self.series(name).patches:
            try:
                diff = self.repository.for_plain_tree(patch.diff, revision)
            except InputError as error:
                raise InputError(f"{patch.name}: {error}") from None
            # A submodule may have moved to a commit with the same files, which leaves nothing to apply.
            if diff == patch.diff or has_diff(diff):
                diffs.append((patch.name, diff))
        return diffs

    def files_key(self, variant: Variant) -> str:
        """Returns a digest of a variant's files before quirks: of its revision, its submodules and its patches."""
        submodules = [
            (submodule.path, submodule.commit, submodule.has_commit)
            for submodule in self.repository.submodules(variant.revision)
        ]
        diffs = [diff for name in variant.patches for _, diff in self.diffs(name, variant.revision)]
        return digest(variant.revision, submodules, diffs)

    def variant(self, settings: levels.Settings) -> Variant:
        """Returns what a config with these settings builds."""
        options = {f"kconfig.{name}": value for name, value in self.table.kconfig.items()} | levels.for_build(settings)
        revision = options.pop("revision", self.table.revision)
        options.pop("patches", None)
        return Variant(self.revision(revision), tuple(levels.patches_in(settings)), tuple(sorted(options.items())))

    def _has_reached(self, revision: str, bound: str) -> bool:
        """True if a revision is at or after the bound of a quirk or a release, which may be a date."""
        return self.repository.has_reached(revision, self.revision(bound) if parse_date(bound) is None else bound)

    def quirks_at(self, revision: str) -> list[QuirkTable]:
        """Returns the quirks that apply to a revision."""
        return [
            quirk
            for quirk in self.table.quirks
            if (not quirk.start or self._has_reached(revision, quirk.start))
            and not (quirk.until and self._has_reached(revision, quirk.until))
        ]

    def release_at(self, revision: str) -> str | None:
        """Returns the release that a revision belongs to: of those that it has reached, the last in the plan."""
        reached = (release.name for release in reversed(self.table.releases) if self._has_reached(revision, release.at))
        return next(reached, None)

    def _bounds(self) -> Iterator[tuple[Mark, str]]:
        """Yields each release, and each start and end of a quirk, with the name or date that the plan gives it."""
        for release in self.table.releases:
            yield Mark("release", release.name, ""), release.at
        for quirk in self.table.quirks:
            if quirk.start:
                yield Mark("quirk", quirk.name, ""), quirk.start
            if quirk.until:
                yield Mark("quirk_end", quirk.name, ""), quirk.until

    def marks_on(self, line: Sequence[Commit]) -> list[Mark]:
        """Returns the releases and the bounds of quirks that fall among these commits."""
        marks, revisions = [], [commit.id for commit in line]
        for mark, bound in self._bounds():
            index = bisect_left(revisions, True, key=partial(self._has_reached, bound=bound))
            is_earlier = index == 0 and any(self._has_reached(parent, bound) for parent in line[0].parents[:1])
            if index < len(line) and not is_earlier:
                marks.append(Mark(mark.kind, mark.name, revisions[index]))
        return marks

    def pin(self, plan: Plan) -> Plan:
        """Returns the plan with its revisions and files written into it, so that it means the same when resumed."""
        files = [name for config in plan.configs for name in self.variant(config.settings).patches]
        files += [quirk.patch for quirk in self.table.quirks if quirk.patch]
        files += filter(is_file, self.table.config)
        files += filter(None, (config.settings.get(levels.KCONFIG_FILE) for config in plan.configs))
        for name in files:
            self.content(name)
        for _, bound in self._bounds():
            if parse_date(bound) is None:
                self.revision(bound)
        if self.table.reference:
            self.revision(self.table.reference)
        return with_pins(plan, self._revisions, self._files)

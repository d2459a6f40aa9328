"""A plan's source, with each name in it fixed to one revision or one content."""

import base64
import hashlib
import json
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.text import read_bytes
from kerncost.model.history import Commit, Mark, short_revision
from kerncost.plan.resolve import Plan, resolve
from kerncost.plan.schema import QuirkTable
from kerncost.plan.sections.targets import absolute
from kerncost.settings import levels
from kerncost.source.cvs import Cvs
from kerncost.source.git import Git
from kerncost.source.repository import Repository, moment_of

# In place of a patch's file: the changes of the user's work tree.
UNCOMMITTED = "uncommitted"
FILE_LIMIT = 64 << 20


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=lambda data: hashlib.sha256(data).hexdigest())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def is_file(config: str) -> bool:
    """A part of a preset's `config` is a file if it has a slash."""
    return "/" in config


@dataclass(frozen=True)
class Variant:
    """All that a config says about its build."""

    revision: str
    patches: tuple[str, ...] = ()
    # The settings kconfig.NAME and build.NAME.
    options: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return " + ".join(
            [short_revision(self.revision), *self.patches, *(f"{name}={value}" for name, value in self.options)]
        )

    def options_of(self, family: str) -> dict[str, str]:
        return {name.partition(".")[2]: value for name, value in self.options if name.startswith(f"{family}.")}


class PinnedSource:
    def __init__(self, plan: Plan, repository: Repository | None = None) -> None:
        """`repository` is the plan's, if that has been read already."""
        if not plan.source:
            raise InputError(f"the plan {plan.name} has no [source] to build. `kerncost init source` writes one.")
        self.source, self.folder = plan.source, plan.folder
        source = plan.source
        self.repository = repository or (
            Cvs(source.repo, source.module) if source.module else Git(source.repo, source.revision)
        )
        self._revisions, self._files = dict(source.pinned.revisions), dict(source.pinned.files)

    def under(self, plan: Plan) -> "PinnedSource":
        """For a plan that was derived from this one's."""
        return PinnedSource(plan, self.repository)

    def revision(self, name: str) -> str:
        if name not in self._revisions:
            self._revisions[name] = self.repository.resolve(name)
        return self._revisions[name]

    def content(self, name: str) -> bytes:
        if name not in self._files:
            is_file = name != UNCOMMITTED
            data = (
                read_bytes(Path(absolute(self.folder, name)), FILE_LIMIT) if is_file else self.repository.uncommitted()
            )
            if not data.strip():
                raise InputError(f"{name} is empty" if is_file else f"{self.source.repo} has no uncommitted changes")
            if len(data) > FILE_LIMIT:
                raise InputError(
                    f"the uncommitted changes are larger than {FILE_LIMIT >> 20} MiB. Ignore what is built."
                )
            self._files[name] = base64.b64encode(zlib.compress(data)).decode()
        try:
            return zlib.decompress(base64.b64decode(self._files[name]))
        except (ValueError, zlib.error):
            raise InputError(f"source.pinned: the copy of {name} is damaged. Remove it to read the file.") from None

    def variant(self, settings: levels.Settings) -> Variant:
        own = levels.for_build(settings)
        revision = own.pop("revision", self.source.revision)
        own.pop("patches", None)
        own = {f"kconfig.{name}": value for name, value in self.source.kconfig.items()} | own
        return Variant(self.revision(revision), tuple(levels.patches_in(settings)), tuple(sorted(own.items())))

    def _has_reached(self, revision: str, name: str) -> bool:
        return self.repository.has_reached(revision, self.revision(name) if moment_of(name) is None else name)

    def quirks_at(self, revision: str) -> list[QuirkTable]:
        return [
            quirk
            for quirk in self.source.quirks
            if (not quirk.start or self._has_reached(revision, quirk.start))
            and not (quirk.until and self._has_reached(revision, quirk.until))
        ]

    def release_at(self, revision: str) -> str | None:
        """Of those that the revision has reached, the last in the plan."""
        return next((each.name for each in self.source.releases[::-1] if self._has_reached(revision, each.at)), None)

    def _bounds(self) -> Iterator[tuple[Mark, str]]:
        for release in self.source.releases:
            yield Mark("release", release.name, ""), release.at
        for quirk in self.source.quirks:
            yield from [(Mark("quirk", quirk.name, ""), quirk.start)] if quirk.start else ()
            yield from [(Mark("quirk_end", quirk.name, ""), quirk.until)] if quirk.until else ()

    def marks_on(self, line: Sequence[Commit]) -> list[Mark]:
        marks = []
        for mark, name in self._bounds():
            low = bisect_left([commit.id for commit in line], True, key=partial(self._has_reached, name=name))
            starts_before = low == 0 and any(self._has_reached(each, name) for each in line[0].parents[:1])
            if low < len(line) and not starts_before:
                marks.append(Mark(mark.kind, mark.name, line[low].id))
        return marks

    def pinned(self, plan: Plan) -> Plan:
        """The plan with its revisions and files written into it, so that it means the same when it is resumed."""
        source = self.source
        patches = [name for config in plan.configs for name in self.variant(config.settings).patches]
        for name in (
            *patches,
            *(quirk.patch for quirk in source.quirks if quirk.patch),
            *filter(is_file, source.config),
        ):
            self.content(name)
        for name in (name for _, name in self._bounds() if moment_of(name) is None):
            self.revision(name)
        if source.reference:
            self.revision(source.reference)
        table = {**plan.document["source"], "pinned": {"revisions": self._revisions, "files": self._files}}
        return resolve({**plan.document, "source": table}, source=plan.name, folder=plan.folder, text=plan.text)

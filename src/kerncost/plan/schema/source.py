"""The [source] table of a plan, and the tables inside it."""

# ruff: noqa: RUF012 - pydantic copies a mutable default for each table.
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kerncost.plan.schema.values import Duration, Name, ShellCommand, Size, StrictTable, check_name
from kerncost.settings.validation import normalise_setting

# In [source.follow], in place of names.
ALL = "all"


def _check_path_in_tree(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"{path!r} must lie inside the source tree, and be given from its top.")
    return check_name(path)


def _check_commit_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@]+/\S*", url) or "{revision}" not in url:
        raise ValueError(
            'this must be a web address with {revision} in it, such as "https://example.org/commit/{revision}".'
        )
    return url


def _normalise_kconfig(options: object) -> object:
    if not isinstance(options, dict):
        return options
    return {name: normalise_setting(f"kconfig.{name}", value) for name, value in options.items()}


def _check_build_folder(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError('this must be an absolute path on the machine that builds, such as "/usr/obj".')
    return path


def _as_list(value: object) -> object:
    """Lets a single text stand for a list of one."""
    return [value] if isinstance(value, str) else value


def _as_list_of_names(value: object) -> object:
    if not isinstance(value, str | list):
        raise ValueError(f'this is a list of names, or "{ALL}".')
    return _as_list(value)


PathInTree = Annotated[str, AfterValidator(_check_path_in_tree)]


class QuirkTable(StrictTable):
    """One [[source.quirks]] table: a fix that a range of old revisions needs in order to build."""

    name: Name
    start: Name | None = Field(default=None, alias="from")
    until: Name | None = None
    patch: Name | None = None
    command: ShellCommand | None = None
    prepare: ShellCommand | None = None

    @model_validator(mode="after")
    def _check_has_an_action(self) -> Self:
        if not (self.patch or self.command or self.prepare):
            raise ValueError("a quirk needs a patch, a command or prepare.")
        return self


class ReleaseTable(StrictTable):
    """One [[source.releases]] table: a release's name, and the revision or date at which it was made."""

    name: Name
    at: Name


class InstallTable(StrictTable):
    """The [source.install] table: the commands that install a release on the target, and check that it is there."""

    command: ShellCommand
    check: ShellCommand


class FollowTable(StrictTable):
    """The [source.follow] table: what a sweep follows besides the baseline's primary metrics."""

    configs: Annotated[list[Name], BeforeValidator(_as_list_of_names)] = []
    metrics: Annotated[list[Name], BeforeValidator(_as_list_of_names)] = []


class PinnedTable(StrictTable):
    """The [source.pinned] table, which kerncost writes into a stored plan so that it builds the same again."""

    revisions: dict[str, Annotated[str, Field(pattern=r"^\w[\w:-]*$")]] = {}
    # The contents of the files that the plan names, compressed with zlib and in Base64.
    files: dict[str, str] = {}


class SourceTable(StrictTable):
    """The [source] table: the repository, and how to build it."""

    repo: Name
    module: Name | None = None
    commit_url: Annotated[str, AfterValidator(_check_commit_url)] | None = None
    revision: Name = "HEAD"
    reference: Name | None = None
    preset: Literal["linux", "openbsd", "freebsd", "dragonfly"] | None = None
    config: Annotated[list[Name], BeforeValidator(_as_list)] = []
    kconfig: Annotated[dict[str, str], BeforeValidator(_normalise_kconfig)] = {}
    build: ShellCommand | None = None
    relink: ShellCommand | None = None
    kernel: PathInTree | None = None
    outputs: list[PathInTree] = []
    symbols: PathInTree | None = None
    on: Literal["controller", "target"] = "controller"
    build_folder: Annotated[Name, AfterValidator(_check_build_folder)] | None = None
    incremental: bool = True
    ccache: bool = False
    timeout: Duration = 6 * 3600.0
    workspace: str = ""
    cache_limit: Size = 20 << 30
    between: Literal["keep", "reboot", "reorder", "gap", "sort", "align"] = "reboot"
    boots: int = Field(default=1, ge=1, le=1000)
    repeats: int = Field(default=1, ge=1, le=1000)
    layout_seed: int | None = Field(default=None, ge=0)
    reuse_layouts: bool = False
    quirks: list[QuirkTable] = []
    releases: list[ReleaseTable] = []
    install: InstallTable | None = None
    follow: FollowTable = FollowTable()
    pinned: PinnedTable = PinnedTable()

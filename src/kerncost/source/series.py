"""Finds the patches of a series, and their order: in a diff, a mail, an mbox or a folder."""

import gzip
import io
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.quantities import count_of
from kerncost.formats.text import decode_text, read_bytes, read_limited
from kerncost.source.mail import MOST_MAILS, Mail, read_mails

FILE_LIMIT = 64 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_PATCH_SUFFIXES = (".patch", ".diff", ".eml", ".mbox", ".mbx")
# The start of a name that `git format-patch` gives, such as v2-0001-title.patch.
_NUMBERED_FILE = re.compile(r"(?:v([0-9]+)-)?([0-9]{4})[-_.]")
_CHOOSE_YOURSELF = "Name the files of the patches in their order; `b4 am` or `git mailsplit` writes them from an mbox."


@dataclass(frozen=True)
class Patch:
    """One patch of a series."""

    # Its file, followed by "#N" if that holds several.
    name: str
    diff: bytes
    # None for a bare diff.
    mail: Mail | None = None

    @property
    def title(self) -> str:
        """The mail's subject without its prefix, or else the file's name."""
        return (self.mail and self.mail.title) or Path(self.name).name


@dataclass
class PatchSeries:
    """Patches in the order in which they apply, and warnings about what was left out or seems to be missing."""

    patches: list[Patch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_cover_letter(mail: Mail) -> bool:
    """True for patch 0, which has a diff if it was made with --interdiff."""
    return mail.place is not None and mail.place[0] == 0


def _missing_numbers(mails: Sequence[Mail]) -> list[str]:
    """Returns the places, such as "2/3", that the mails of one series lack."""
    places = {mail.place for mail in mails if mail.place}
    totals = {total for _, total in places}
    if len(totals) != 1:
        return []
    total = totals.pop()
    return [f"{number}/{total}" for number in range(1, total + 1) if (number, total) not in places]


def _numbering_warnings(mails: Sequence[Mail], name: str) -> list[str]:
    if len({mail.place[1] for mail in mails if mail.place}) > 1:
        return [
            f"{name} has patches of several series. All {len(mails)} are applied, in the order in which it has them"
        ]
    if missing := _missing_numbers(mails):
        shown = ", ".join(missing[:5]) + (" and more" if missing[5:] else "")
        return [f"{name} lacks patch {shown} of its series, so the result is not that of the whole series"]
    return []


def _without_copies(mails: Sequence[Mail]) -> list[Mail]:
    """Returns each mail once. One may come through several lists, or be sent again."""
    distinct: dict[object, Mail] = {}
    for index, mail in enumerate(mails):
        # A series may well apply a patch, revert it and apply it again, but not under one number or id.
        identity = (mail.version, mail.place, mail.diff) if mail.place else mail.message_id or index
        distinct.setdefault(identity, mail)
    return list(distinct.values())


def _newest_version(mails: Sequence[Mail], name: str, warnings: list[str]) -> list[Mail]:
    """Returns the mails without earlier versions of their series. Versions of unrelated patches replace nothing."""
    version = max(mail.version for mail in mails)
    newest = [mail for mail in mails if mail.version == version]
    older = [mail for mail in mails if mail.version != version]
    shares_a_title = {mail.title for mail in newest} & {mail.title for mail in older}
    if not older or not (shares_a_title or all(mail.is_threaded for mail in newest)):
        return list(mails)
    # A new version of one patch is often sent alone, as an answer to the old one.
    replaces_one = not any(mail.place for mail in newest) and len({mail.title for mail in older}) > len(newest)
    if replaces_one or _missing_numbers(newest):
        raise InputError(f"{name} has v{version} of only a part of its series. {_CHOOSE_YOURSELF}")
    warnings.append(f"{name} has several versions of the series, and only v{version} is used")
    return newest


def _in_order(mails: Sequence[Mail], name: str) -> list[Mail]:
    """Returns the patches of one series by their numbers. Raises InputError if the order is not clear."""
    places = [mail.place for mail in mails if mail.place]
    is_one_series = len(set(places)) == len(mails) and len({total for _, total in places}) == 1
    if is_one_series:
        return sorted(mails, key=lambda mail: mail.place or (0, 0))
    # Files that were joined are in the order in which someone put them. Mail that was sent is in that of its arrival.
    if len(mails) == 1 or not any(mail.message_id for mail in mails):
        return list(mails)
    if not places and all(first.title != second.title for first, second in pairwise(mails)):
        return list(mails)
    subjects = "; ".join(mail.subject for mail in mails[:4]) + ("; …" if mails[4:] else "")
    raise InputError(f"{name} has patches that are not one numbered series ({subjects}). {_CHOOSE_YOURSELF}")


def _series_in_mailbox(patches: Sequence[Patch], name: str) -> PatchSeries:
    """Picks the series from all the mails of a thread, as a person would."""
    by_mail = {patch.mail: patch for patch in patches if patch.mail}
    mails = [patch.mail for patch in patches if patch.mail]
    for mail in mails:
        if not mail.diff and mail.is_tagged and mail.place and not (mail.is_reply or _is_cover_letter(mail)):
            raise InputError(
                f'{name}: "{mail.subject}" has no diff that git can read. A mail program may have damaged it.'
            )
    with_diffs = _without_copies([mail for mail in mails if mail.diff and not _is_cover_letter(mail)])
    if len(with_diffs) <= 1 and len(mails) == 1:
        return PatchSeries([by_mail[mail] for mail in with_diffs])
    # A reply alone is what its user wants to try; beside a series, it is someone's suggestion.
    posted = [mail for mail in with_diffs if not mail.is_reply and (mail.is_tagged or not mail.is_threaded)]
    chosen = posted or with_diffs
    warnings = [
        f'{name}: the diff in the reply "{mail.subject}" is left out' for mail in with_diffs if mail not in chosen
    ]
    if not chosen:
        return PatchSeries()
    if not posted and len(chosen) > 1 and any(mail.is_reply for mail in chosen):
        raise InputError(f"{name} has diffs only in {len(chosen)} replies. Save the one to try as a file of its own.")
    chosen = _in_order(_newest_version(chosen, name, warnings), name)
    if len(chosen) > 1 and not any(mail.place for mail in chosen) and any(mail.message_id for mail in chosen):
        warnings.append(
            f"{name} has {len(chosen)} patches without numbers. All are applied, in the order in which it has them"
        )
    return PatchSeries([by_mail[mail] for mail in chosen], warnings + _numbering_warnings(chosen, name))


def _unpacked(data: bytes, name: str) -> bytes:
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return read_limited(io.BufferedReader(file), name, FILE_LIMIT)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name}: the gzip file is damaged or cut short") from None


def _contents(data: bytes, name: str) -> list[Patch]:
    """Returns every mail of a file, or else the file as one bare diff."""
    data = _unpacked(data, name)
    if not data.strip():
        raise InputError(f"{name} is empty")
    return [Patch(name, mail.diff, mail) for mail in read_mails(data, name)] or [Patch(name, data)]


def _numbered_by_file(series: PatchSeries) -> PatchSeries:
    """Returns the series with a number after the names of patches that share a file."""
    names = [patch.name for patch in series.patches]
    patches = [
        replace(patch, name=f"{patch.name}#{number}") if names.count(patch.name) > 1 else patch
        for number, patch in enumerate(series.patches, 1)
    ]
    return PatchSeries(patches, series.warnings)


def _series_in_file(contents: Sequence[Patch], name: str) -> PatchSeries:
    if not contents[0].mail:
        return PatchSeries(list(contents))
    series = _series_in_mailbox(contents, name)
    if not series.patches and not any(patch.mail and _is_cover_letter(patch.mail) for patch in contents):
        series.warnings.append(f"{name} has no diff, and is left out")
    return _numbered_by_file(series)


def series_in(data: bytes, name: str) -> PatchSeries:
    """Returns the patches in a file's bytes; none for a cover letter. Raises InputError."""
    return _series_in_file(_contents(data, name), name)


def _files_in_quilt_series(file: Path) -> list[Path]:
    files = []
    for line in decode_text(read_bytes(file, FILE_LIMIT), str(file)).text.splitlines():
        name, *options = re.sub(r"(^|\s)#.*", "", line).split() or [""]
        if set(options) - {"-p0", "-p1"}:
            raise InputError(f"{file}: {name} has the options {' '.join(options)}, and only -p0 and -p1 are known")
        if name:
            files.append(file.parent / name)
    return files


def _newest_files(files: Sequence[Path], warnings: list[str]) -> list[Path]:
    """Returns the files of the newest version in a folder of `git format-patch`, which removes no earlier ones."""
    matches = {file: match for file in files if (match := _NUMBERED_FILE.match(file.name))}
    versions = {file: int(match[1] or 1) for file, match in matches.items()}
    newest = max(versions.values(), default=1)
    kept = [file for file in files if versions.get(file, newest) == newest]
    if len(kept) < len(files):
        warnings.append(f"{files[0].parent} has several versions of the series, and only v{newest} is used")
    for first, second in pairwise(file for file in kept if file in matches):
        if matches[first][2] == matches[second][2] and int(matches[first][2]):
            raise InputError(
                f"{first.parent} has two patches of one number: {first.name} and {second.name}. "
                "Remove what is left of an earlier series, or name the files in their order."
            )
    return kept


def _natural_order(file: Path) -> list[str]:
    """Returns a key by which 2.patch comes before 10.patch."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split("([0-9]+)", file.name)]


def _files_in(folder: Path) -> list[Path]:
    try:
        files = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return sorted(files, key=_natural_order)


def _is_patch_file(file: Path) -> bool:
    """True by the name. That of `git mailsplit` is a number; a .txt counts only with the number of `format-patch`."""
    if file.suffix.lower() == ".txt":
        return bool(_NUMBERED_FILE.match(file.name))
    return file.suffix.lower() in _PATCH_SUFFIXES or file.name.isdecimal()


def _read_files(files: Sequence[Path], folder: Path) -> list[list[Patch]]:
    if len(files) > MOST_MAILS:
        raise InputError(f"{folder} has {count_of(len(files), 'file')}, and the limit is {MOST_MAILS:,}")
    contents, size = [], 0
    for file in files:
        data = read_bytes(file, FILE_LIMIT)
        if (size := size + len(data)) > FILE_LIMIT:
            raise InputError(f"{folder}: the patches are larger than the limit of {FILE_LIMIT >> 20} MiB")
        contents.append(_contents(data, str(file)))
    return contents


def series_in_folder(folder: Path) -> PatchSeries:
    """Returns the patches of a folder: from `git format-patch`, of quilt, of saved mails, or a Maildir."""
    series = PatchSeries()
    is_maildir, is_quilt = (folder / "cur").is_dir() and (folder / "new").is_dir(), (folder / "series").is_file()
    if is_quilt:
        files = _files_in_quilt_series(folder / "series")
    elif is_maildir:
        files = _files_in(folder / "cur") + _files_in(folder / "new")
    else:
        files = _newest_files(list(filter(_is_patch_file, _files_in(folder))), series.warnings)
    contents = _read_files(files, folder)
    everything = [patch for patches in contents for patch in patches]
    has_order = is_quilt or all(_NUMBERED_FILE.match(file.name) for file in files)
    if not has_order and all(patch.mail for patch in everything):
        picked = _numbered_by_file(_series_in_mailbox(everything, str(folder)))
        return PatchSeries(picked.patches, series.warnings + picked.warnings)
    for file, patches in zip(files, contents, strict=True):
        part = _series_in_file(patches, str(file))
        series.patches += part.patches
        series.warnings += part.warnings
    if not is_quilt:
        series.warnings += _numbering_warnings([patch.mail for patch in series.patches if patch.mail], str(folder))
    return series


def require_patches(series: PatchSeries, name: str) -> PatchSeries:
    """Returns the series. Raises InputError if it is empty, since nothing would be measured."""
    if not series.patches:
        raise InputError(
            f"there is no patch in {name}. A cover letter and a quoted diff are none, "
            "and the patches in a folder are named *.patch, *.diff, *.eml or *.mbox."
        )
    return series

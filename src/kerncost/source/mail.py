"""Reads the mails of an mbox, with git's own `mailsplit` and `mailinfo`, and finds the diff in each."""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from email import policy
from email.parser import BytesHeaderParser
from pathlib import Path

from kerncost.errors import InputError
from kerncost.formats.text import decode_text, printable_name
from kerncost.source.git_folder import git_environment
from kerncost.source.repository import error_text, run_tool
from kerncost.temporary import TemporaryFolder

# Each takes a process to read.
MOST_MAILS = 5000
# An mbox's first line, and then headers up to a subject.
_MAIL_START = re.compile(rb"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)*?Subject:", re.IGNORECASE)
_DIFF_START = re.compile(
    rb"^(?:diff --git .*\n(?:index|old|new|deleted|similarity|dissimilarity|rename|copy|---) |--- .*\n\+\+\+ .*\n@@ -)",
    re.MULTILINE,
)
# What precedes a title, as in "Re: [list] [PATCH v2 1/3] title".
_SUBJECT_PREFIX = re.compile(r"(?:\s*(?:\[[^\]]*\]|(?:re|aw|sv|fwd?|wg):))*", re.IGNORECASE)


@dataclass(frozen=True)
class Mail:
    """One mail: what its headers say of its place in a series, and its diff."""

    # The subject's two parts, such as "[PATCH v2 1/3]" and "sched: do less".
    prefix: str
    title: str
    message_id: str
    is_threaded: bool
    # Empty if it has none.
    diff: bytes

    @property
    def subject(self) -> str:
        """The whole subject."""
        return f"{self.prefix} {self.title}".strip()

    @property
    def is_reply(self) -> bool:
        """True if the subject answers a patch. One such as "Re: [PATCH] …" does; "Fwd: [PATCH] …" does not."""
        return bool(re.search(r"(?:^|[\s\]])(?:re|aw|sv):", self.prefix, re.IGNORECASE))

    @property
    def is_tagged(self) -> bool:
        """True if the subject calls it a patch. A robot's notice that one was applied has only the diff."""
        return bool(re.search("PATCH|RFC", self.prefix, re.IGNORECASE))

    @property
    def version(self) -> int:
        """The N of "vN"; 1 without it. The "v6.1" of a backport is none."""
        match = re.search(r"(?:\b|PATCH|RFC)v([0-9]{1,3})(?![\w.])", self.prefix, re.IGNORECASE)
        return int(match[1]) if match else 1

    @property
    def place(self) -> tuple[int, int] | None:
        """The two numbers of "2/3". A cover letter's first is 0."""
        match = re.search(r"[\[\s,]([0-9]{1,4})(?:/| of )([0-9]{1,4})(?=[\]\s,])", self.prefix)
        return (int(match[1]), int(match[2])) if match else None


def has_diff(text: bytes) -> bool:
    """True if the text has the start of a unified diff."""
    return bool(_DIFF_START.search(text))


def as_mbox(diffs: Iterable[bytes]) -> bytes:
    """Returns an mbox from which exactly these diffs are read again, in this order."""
    start = "From kerncost Thu Jan  1 00:00:00 1970\nSubject: [PATCH] {}\nContent-Transfer-Encoding: base64\n\n"
    mails = (start.format(number).encode() + base64.encodebytes(diff) for number, diff in enumerate(diffs, 1))
    return b"\n".join(mails)


def _mail_text(data: bytes, name: str) -> bytes | None:
    """Returns a file of mail with Unix line ends and no byte order mark; None for any other file."""
    if not _MAIL_START.match(data.lstrip()):
        data = decode_text(data, name).text.encode()
    data = data.lstrip()
    # Only the first line tells how the file was saved. If just some lines end in CR, they are a source file's.
    if line_end := re.search(rb"\r?\n|\r", data):
        data = data.replace(line_end[0], b"\n")
    return data if _MAIL_START.match(data) else None


def _git(name: str, folder: str, input_data: bytes, *arguments: str) -> bytes:
    variables = git_environment(GIT_CEILING_DIRECTORIES=str(Path(folder).parent))
    result = run_tool(["git", "-c", "mailinfo.scissors=false", *arguments], folder, variables, input_data)
    if result.returncode:
        raise InputError(f"{name}: git cannot read this as mail: {error_text(result)}")
    return result.stdout


def _split(text: bytes, name: str, scratch: str) -> Iterator[bytes]:
    if not text.startswith(b"From "):
        yield text
        return
    count = int(_git(name, scratch, text, "mailsplit", "--mboxrd", "--keep-cr", "-o."))
    if count > MOST_MAILS:
        raise InputError(f"{name} has {count:,} mails, and the limit is {MOST_MAILS:,}. Save only the series.")
    for number in range(1, count + 1):
        yield Path(scratch, f"{number:04}").read_bytes()


def _read_mail(text: bytes, name: str, scratch: str) -> Mail:
    headers = BytesHeaderParser(policy=policy.default).parsebytes(text)
    subject = printable_name(str(headers.get("Subject", "")))
    raw_headers = {key.lower(): value.strip() for key, value in headers.raw_items()}
    # With -n, a character set that git does not know is no error. A diff keeps its bytes either way.
    _git(name, scratch, text, "mailinfo", "-n", "message", "patch")
    body = Path(scratch, "patch").read_bytes()
    start = _DIFF_START.search(body)
    title = _SUBJECT_PREFIX.sub("", subject, count=1)
    return Mail(
        prefix=subject.removesuffix(title).strip(),
        title=title.strip(),
        message_id=raw_headers.get("message-id", ""),
        is_threaded="in-reply-to" in raw_headers,
        diff=body[start.start() :] if start else b"",
    )


def read_mails(data: bytes, name: str) -> list[Mail]:
    """Returns the mails of an mbox, or a single one; none if the file is no mail, such as a bare diff."""
    if (text := _mail_text(data, name)) is None:
        return []
    with TemporaryFolder() as scratch:
        return [_read_mail(part, name, scratch) for part in _split(text, name, scratch)]

"""Patches as developers have them. Git writes every mail here; the standard library encodes it as mail clients do."""

import email
import gzip
import os
from email.message import EmailMessage
from pathlib import Path

import pytest
from sources import GitRepository
from support import write

from kerncost.errors import InputError
from kerncost.source import series as series_module
from kerncost.source.mail import as_mbox
from kerncost.source.series import series_in, series_in_folder
from kerncost.source.workspace import apply_patch

TITLES = ["first", "zweite Änderung, whose subject is so long that git has to fold it over two header lines", "third"]
LINES = ["\tone = 1; /* größer */ \n", f"From here {'x' * 90}\n", "three\n"]
LORE = b"From mboxrd@z Thu Jan  1 00:00:00 1970\n"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repository = GitRepository(tmp_path_factory.mktemp("series") / "repo")
    repository.commit({"a.c": "start\n"})
    for count, title in enumerate(TITLES, 1):
        repository.commit({"a.c": "".join(["start\n", *LINES[:count]])}, f"{title}\n\nFrom now on it is better.")
    return repository


def format_patch(repo, folder, *options):
    repo.git("format-patch", "-o", str(Path(folder).absolute()), *options, "HEAD~3")
    return sorted(Path(folder).iterdir())


@pytest.fixture(scope="module")
def mails(repo):
    """The cover letter and the three patches, as they were sent."""
    files = format_patch(repo, repo.path.with_name("sent"), "--cover-letter", "--thread")
    return [file.read_bytes().partition(b"\n")[2] for file in files]


def mbox(*mails):
    return b"".join(LORE + mail.replace(b"\nFrom ", b"\n>From ") + b"\n" for mail in mails)


def encoded(mail, encoding="8bit", *, attach=False):
    original, message = email.message_from_bytes(mail), EmailMessage()
    message["Subject"] = "".join(original["Subject"].splitlines())
    body = original.get_payload(decode=True)
    if attach:
        message.set_content("It is attached.\n")
        message.add_attachment(body, "application", "octet-stream", filename="fix.patch")
    else:
        message.set_content(body.decode(), cte=encoding)
    return message.as_bytes()


def answer(subject, body):
    return (
        f"Subject: {subject}\nIn-Reply-To: <1@example.org>\nMessage-ID: <{len(body)}@example.org>\n\n".encode() + body
    )


def as_version(mail, version):
    return mail.replace(b"[PATCH ", b"[PATCH net-next v%d " % version).replace(b"d: <", b"d: <v%d" % version)


def assert_is_the_series(series):
    write("tree/a.c", "start\n")
    for patch in series.patches:
        apply_patch(patch.name, patch.diff, Path("tree").absolute())
    assert Path("tree/a.c").read_text() == "".join(["start\n", *LINES])


FORMS = {
    "lore": lambda mails: mbox(*mails),
    "gzip": lambda mails: gzip.compress(mbox(*mails)),
    "out of order": lambda mails: mbox(mails[3], mails[1], mails[0], mails[2]),
    "through two lists": lambda mails: mbox(*mails, *mails),
    "quoted-printable": lambda mails: mbox(*(encoded(mail, "quoted-printable") for mail in mails)),
    "base64": lambda mails: mbox(*(encoded(mail, "base64") for mail in mails)),
    "attached": lambda mails: mbox(*(encoded(mail, attach=True) for mail in mails)),
    "CRLF": lambda mails: mbox(*mails).replace(b"\n", b"\r\n"),
    "CRLF and quoted-printable": lambda mails: FORMS["quoted-printable"](mails).replace(b"\n", b"\r\n"),
    "CR": lambda mails: mbox(*mails).replace(b"\n", b"\r"),
    "UTF-16": lambda mails: mbox(*mails).decode().encode("utf-16"),
    "byte order mark": lambda mails: b"\xef\xbb\xbf" + mbox(*mails),
    "review": lambda mails: mbox(*mails, answer("Re: [PATCH 1/3] first", b"> " + mails[1].replace(b"\n", b"\n> "))),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_mbox_gives_its_series(mails, form):
    series = series_in(FORMS[form](mails), "t.mbox")
    assert [(patch.name, patch.title) for patch in series.patches] == [
        (f"t.mbox#{number}", title) for number, title in enumerate(TITLES, 1)
    ]
    assert series.warnings == []
    assert_is_the_series(series)


@pytest.mark.parametrize("options", [["--attach"], ["--no-numbered"], ["--cover-letter", "--interdiff=HEAD~"]])
def test_what_format_patch_prints(repo, options):
    assert_is_the_series(series_in(repo.git("format-patch", "--stdout", *options, "HEAD~3").encode(), "stdin"))


@pytest.mark.parametrize(
    "subject", ["Re: [PATCH 3/3] third", "[list] AW: [PATCH 3/3] third", "[tip: sched/core] third"]
)
def test_a_diff_in_an_answer_is_left_out_unless_it_is_alone(mails, subject):
    reply = answer(subject, b"Try this:\n\n--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-start\n+other\n")
    series = series_in(mbox(*mails, reply), "t.mbox")
    assert series.warnings == [f't.mbox: the diff in the reply "{subject}" is left out']
    assert_is_the_series(series)
    assert b"+other" in series_in(reply, "reply.eml").patches[0].diff


def test_the_newest_version_in_a_thread_is_used(mails):
    old = [mail.replace(b"+three", b"+old") for mail in mails]
    series = series_in(mbox(*(as_version(mail, 10) for mail in mails), *(as_version(mail, 9) for mail in old)), "t")
    assert series.warnings == ["t has several versions of the series, and only v10 is used"]
    assert_is_the_series(series)


def test_a_missing_patch_is_named(mails):
    assert "lacks patch 2/3" in series_in(mbox(mails[1], mails[3]), "t").warnings[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda mails: mbox(*mails, as_version(mails[2], 2)), "v2 of only a part"),
        (lambda mails: mbox(*mails, mails[3].replace(b"[PATCH 3/3]", b"[PATCH v2]")), "v2 of only a part"),
        (lambda mails: mbox(*mails, mails[3].replace(b"+three", b"+other")), "not one numbered series"),
        (lambda mails: mbox(*mails[:3], mails[3].partition(b"diff --git")[0]), "third. has no diff"),
        (lambda mails: gzip.compress(mbox(*mails))[:-20], "damaged or cut short"),
        (lambda mails: b"\n", "is empty"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_refused(mails, make, message):
    with pytest.raises(InputError, match=message):
        series_in(make(mails), "t")


def test_the_limit_holds_for_what_a_gzip_file_unpacks_to(monkeypatch):
    monkeypatch.setattr(series_module, "FILE_LIMIT", 1 << 20)
    with pytest.raises(InputError, match="larger than the limit"):
        series_in(gzip.compress(bytes(2 << 20)), "t.gz")


def test_a_source_file_keeps_its_own_line_ends():
    repository = GitRepository()
    repository.commit({"dos.c": b"a\r\n"})
    repository.commit({"dos.c": b"a\r\nb\r\n"})
    repository.git("format-patch", "-1", "--output=../fix.patch")
    write("tree/dos.c", b"a\r\n")
    apply_patch("fix", series_in(Path("fix.patch").read_bytes(), "fix").patches[0].diff, Path("tree").absolute())
    assert Path("tree/dos.c").read_bytes() == b"a\r\nb\r\n"


def test_a_folder_of_format_patch_with_an_earlier_version(repo):
    files = format_patch(repo, "out", "--cover-letter")
    write(files[1], files[1].read_text().replace("start", "stale"))
    format_patch(repo, "out", "--cover-letter", "-v2")
    write("out/v2-0001-first.patch~", "an editor's copy")
    series = series_in_folder(Path("out"))
    assert series.warnings == ["out has several versions of the series, and only v2 is used"]
    assert_is_the_series(series)
    assert_is_the_series(series_in(as_mbox(patch.diff for patch in series.patches), "stored"))


def test_a_file_that_is_left_of_an_earlier_series_is_refused(repo):
    write("out/0001-earlier-title.patch", format_patch(repo, "out")[0].read_text())
    with pytest.raises(InputError, match="two patches of one number"):
        series_in_folder(Path("out"))


@pytest.mark.parametrize("names", [["c.eml", "b.eml", "a.eml"], ["cur/9:2,S", "new/8", "cur/7:2,"]])
def test_saved_mails_are_ordered_by_their_subjects(mails, names):
    for name, mail in zip(names, mails[1:], strict=True):
        write(f"saved/{name}", mail)
    assert_is_the_series(series_in_folder(Path("saved")))


def test_bare_diffs_are_ordered_by_number_or_by_the_series_file(repo):
    for number, name in enumerate(["9.diff", "10.diff", "11.diff"]):
        write(f"patches/{name}", repo.git("diff", *repo.revisions[number : number + 2]))
    assert_is_the_series(series_in_folder(Path("patches")))
    os.rename("patches/9.diff", "patches/z.diff")
    write("patches/series", "# quilt\r\nz.diff -p1\r\n\r\n10.diff # why\r\n11.diff")
    assert_is_the_series(series_in_folder(Path("patches")))
    write("patches/series", "z.diff -R\n")
    with pytest.raises(InputError, match="only -p0 and -p1"):
        series_in_folder(Path("patches"))

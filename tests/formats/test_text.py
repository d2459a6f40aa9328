"""Files in any encoding, and names that must stay apart."""

import pytest
from support import cli, values_in, write

import kerncost
from kerncost import InputError
from kerncost.formats.text import printable, printable_name
from kerncost.source.workspace import BuildError, apply_patch

BOM = b"\xef\xbb\xbf"


def two_configs(first, second):
    return f"config;value\r\n{first};10\r\n{first};12\r\n{second};20\r\n{second};22\r\n"


def by_config(content, **options):
    return {config: values for (_, _, config), values in values_in(write("t.csv", content), **options).items()}


@pytest.mark.parametrize("mark", [b"", BOM])
@pytest.mark.parametrize(
    ("encoding", "first", "second"),
    [
        ("windows-1250", "řez", "čez"),
        ("windows-1250", "Ťuk", "ťik"),
        ("koi8-r", "шум", "щит"),
        ("sjis", "有効", "無効"),
    ],
)
def test_a_code_page_can_be_named(encoding, first, second, mark):
    content = mark + two_configs(first, second).encode(encoding)
    assert by_config(content, encoding=encoding) == {first: [10, 12], second: [20, 22]}
    assert "encoding" not in cli("compare", "t.csv", "--encoding", encoding).stderr


@pytest.mark.parametrize("mark", [b"", BOM])
@pytest.mark.parametrize(("first", "second"), [("řez", "čez"), ("Ťuk", "ťuk"), ("Čas", "čas")])
def test_names_that_only_guessed_letters_tell_apart_are_refused(first, second, mark):
    with pytest.raises(InputError, match=r"taken for (windows-1252|latin-1)\. .*--encoding"):
        by_config(mark + two_configs(first, second).encode("windows-1250"))


def test_revisions_that_only_guessed_letters_tell_apart_are_refused():
    write("h.csv", "revision,value\nřez,1\nčez,2\n".encode("windows-1250"))
    assert "--encoding" in cli("changes", "h.csv", status=2).stderr
    (track,) = kerncost.changes("h.csv", encoding="windows-1250").series
    assert [point.revision for point in track.points] == ["řez", "čez"]


def test_windows_1252_opens_with_a_warning():
    assert by_config(two_configs("café", "thé €").encode("windows-1252")) == {"café": [10, 12], "thé €": [20, 22]}
    warning = cli("compare", "t.csv").stderr
    assert "line 2 is not UTF-8, so the file is read as windows-1252" in warning
    assert "--encoding" in warning


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_goes_before_a_named_code_page(saved_as):
    assert list(by_config(two_configs("řez", "čez").encode(saved_as), encoding="windows-1250")) == ["řez", "čez"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("first", "second"), [("off", "on"), ("řez", "čez"), ("шум", "щит"), ("有効", "無効")])
def test_utf_16_without_a_mark_opens_with_any_letters(first, second, encoding):
    expected = {first: [10, 12], second: [20, 22]}
    content = two_configs(first, second).encode(encoding)
    assert by_config(content) == expected
    assert by_config(content, encoding=encoding) == expected
    assert by_config(f"{first};{second}\n10;20\n12;22".encode(encoding)) == expected


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_needs_its_name_if_it_ends_in_a_letter_beyond_latin_1(encoding):
    content = "value,config\n1,řez\n2,řeč".encode(encoding)
    with pytest.raises(InputError, match="--encoding utf-16-le or utf-16-be"):
        by_config(content)
    assert by_config(content, encoding=encoding) == {"řez": [1], "řeč": [2]}


@pytest.mark.parametrize("ending", [b"\0", b"\0\0", b"4\0", b"\x004", b"\0" * 100])
def test_a_file_that_ends_in_nul_bytes_gives_no_values(ending):
    with pytest.raises(InputError):
        by_config(b"1\n2\n3\n" + ending)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"1\n2\n", "klingon", "no encoding is named 'klingon'"),
        (b"1\n2\n", "hex", "no encoding is named 'hex'"),
        (b"a\xe9,b\n1,2\n", "utf-8", "bytes that are not utf-8"),
        (b"a\x81,b\n1,2\n", "windows-1252", "bytes that are not windows-1252"),
        ("1\n2\n".encode("utf-16")[:-1], None, "UTF-16LE text is damaged"),
        (BOM, None, "the file is empty"),
    ],
)
def test_what_cannot_be_decoded_is_refused(content, encoding, message, caplog):
    with pytest.raises(InputError, match=message):
        by_config(content, encoding=encoding)
    assert not caplog.records


@pytest.mark.parametrize("control", "\u202e\u202d\u2067\u200f\u061c\x9b")
def test_controls_do_not_reach_the_terminal(control):
    assert printable(f"a{control}b") == f"a<U+{ord(control):04X}>b"
    for arguments in (["compare"], ["compare", "--column", "value=x"], ["changes", "--details"]):
        status = 2 if "--column" in arguments else 0
        content = f"config,time{control}\non{control},1\non,2\n"
        assert control not in cli(*arguments, write("t.csv", content), status=status).output


def test_names_that_differ_in_a_control_stay_apart():
    names = ["on", "o\u202en", "o\u202dn", "o\x01n", "o\x02n", "o\x81n", "o\x8dn"]
    assert len(by_config("config,value\n" + "".join(f"{name},1\n" for name in names))) == len(names)
    assert [printable_name(printable_name(name)) for name in names] == list(map(printable_name, names))


def test_a_patch_in_a_code_page_keeps_its_bytes(scratch):
    write("tree/a.c", b"// \xe9\x81\nint a;\n")
    patch = b"--- a/a.c\n+++ b/a.c\n@@ -1,2 +1,2 @@\n // \xe9\x81\n-int a;\n+int b;\n"
    apply_patch("fix.diff", patch.replace(b"\n", b"\r\n"), scratch / "tree")
    assert (scratch / "tree/a.c").read_bytes() == b"// \xe9\x81\nint b;\n"
    with pytest.raises(BuildError, match="damaged"):
        apply_patch("fix.diff", "text".encode("utf-16")[:-1], scratch / "tree")


def test_text_cannot_steer_the_terminal():
    assert printable("a\x1b[2Jb\x1b]0;title\x07c\x08\r\nd") == "abc\N{REPLACEMENT CHARACTER}\nd"

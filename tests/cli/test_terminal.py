"""Width, colour and Tab completion."""

import os
import pty
import re
import shutil
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from rich.cells import cell_len
from support import KERNCOST, SCORE, cli, long_table, write, write_plan

import kerncost
from kerncost.cli import main
from kerncost.cli.console import wrap_message
from kerncost.formats.text import without_escapes
from kerncost.report.layout import columns, paragraph, shortened
from kerncost.report.model.tables import ReportTable, TableGroup
from kerncost.report.render.terminal import TerminalRenderer

COLOUR = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture(autouse=True)
def plain_environment(scratch, monkeypatch):
    for name in ("COLUMNS", "NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")


def on_a_terminal(*arguments, **keys):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    # A dict, since readline puts COLUMNS into the real environment.
    with subprocess.Popen([*KERNCOST, *arguments], **{"stdout": theirs} | keys, stderr=theirs, env=dict(os.environ)):
        os.close(theirs)
        drawn = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                drawn += chunk
    return drawn.decode()


def widest(text):
    return max(map(cell_len, without_escapes(text).splitlines()))


def test_all_help_fits():
    for words in ([], *([name] for name in main.commands), *(["queue", name] for name in ("list", "cancel", "retry"))):
        assert widest(cli(*words, "--help", terminal_width=78).stdout.expandtabs()) <= 80, words


@pytest.mark.parametrize("arguments", ["init nothing", "export --format xml"])
def test_an_error_is_wrapped_on_a_terminal_and_whole_in_a_log(arguments):
    assert widest(on_a_terminal(*arguments.split(), stdout=subprocess.DEVNULL)) <= 80
    assert widest(cli(*arguments.split(), status=2).stderr) > 80


def test_a_command_in_a_message_is_not_split():
    command = f"kerncost resume 0123abcd --store {'folder/' * 8}store"
    assert wrap_message(f"To go on: {command}", 40) == ["To go on:", f"  {command}"]
    assert wrap_message("There is none. See `kerncost workloads`.", 30) == [
        "There is none. See",
        "  `kerncost workloads`.",
    ]
    assert max(map(len, wrap_message("error: kerncost has " + "word " * 20, 40))) <= 40


def test_columns_that_do_not_fit_begin_another_line():
    assert columns([["a" * 30, "b" * 30, "c"]], 40) == ["a" * 30, f"    {'b' * 30}  c"]
    assert columns([["name", "x" * 36]], 40) == ["name", f"    {'x' * 36}"]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_run_fits_and_no_color_covers_the_bar(no_color, monkeypatch):
    monkeypatch.setenv("NO_COLOR", no_color)
    drawn = on_a_terminal("run", write_plan({"command": "echo score: 1", "metrics": SCORE}))
    bar, result = drawn.split("Run ")
    assert "round " in bar
    assert bool(COLOUR.search(bar)) == bool(COLOUR.search(result)) == (not no_color)
    assert widest(drawn) <= 80


def test_a_pipe_gets_no_bar_even_if_colour_is_forced(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b" not in cli("run", write_plan({"command": "true"})).output
    assert cli("report", "--out", "site", "absent", status=2).stderr.startswith("error: ")


def offered(line):
    words = {"COMP_WORDS": f"kerncost {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    return cli(env=words | {"_KERNCOST_COMPLETE": "bash_complete"}).stdout.replace("plain,", "").split()


def test_names_and_files_are_completed():
    assert offered("init su") == ["suite-guest", "suite"]
    assert offered("run -w getpp") == ["getppid"]
    assert "pgbench" in offered("run --rounds 2 -w ")
    assert offered("show --table bi") == ["bill"]
    for line in ("run ", "try plan.toml ", "compare ", "import ", "changes ", "ministat ", "list --store "):
        assert offered(line) == ["file,"], line


def test_runs_are_completed_from_the_store_that_is_named():
    run = kerncost.import_files(long_table({"a": [1, 2], "b": [3, 4]}), store="other?").run
    assert offered("show --store other? ") == offered("--store other? resume ") == ["last", run.short_id]
    assert offered(f"export --store other? {run.id[:9]}") == [run.id]
    for store in ("absent", write("text", "no store"), "postgresql://127.0.0.1:1/none", "mysql://"):
        assert offered(f"show --store {store} ") == ["last"]
    assert not Path("absent").exists()


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(kerncost completion bash)"; COMP_WORDS=(kerncost init qe); COMP_CWORD=2; '
            "_kerncost_completion kerncost; echo $COMPREPLY",
        ),
        ("fish", "kerncost completion fish | source; complete -C 'kerncost init qe'"),
    ],
    ids=["bash", "fish"],
)
def test_a_shell_takes_the_script(shell, script, scratch):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(scratch)}
    assert subprocess.check_output([shell, "-c", script], env=environment, text=True).split() == ["qemu"]


def test_long_config_names_become_numbers_in_a_narrow_list_of_trials(monkeypatch):
    kerncost.import_files(long_table({"a" * 50: [1, 2], "b": [3, 4]}))
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("show", "--trials").stdout.splitlines()
    assert lines[:3] == [f"#1  {'a' * 50}", "#2  b", ""]
    assert len(lines) == 8


@pytest.mark.parametrize("flag", ["--workload", "--budget"])
def test_without_a_plan_a_mistake_is_named_by_its_flag(flag):
    assert cli("run", flag, "x", status=2).stderr.startswith(f"error: {flag}: ")


def test_a_long_name_makes_room_for_a_long_title():
    table = ReportTable("Means", ["", "t" * 40], [["n" * 40, "1"]], right=[1])
    lines = TerminalRenderer(80).tables(TableGroup([table]))
    assert widest("\n".join(lines)) <= 80
    assert lines[-1].endswith(" 1")
    assert len(lines[-1]) == len(lines[1])


def test_wide_characters_align(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    names = ["系统调用", "cafe\N{COMBINING ACUTE ACCENT}", "getppid"]
    rows = [f"{name},{config},{value}" for name in names for config in ("off", "on") for value in (10, 11, 13)]
    file = write("wide.csv", "\n".join(["test,config,value (ms)", *rows]))
    for table in ("changes", "metrics"):
        lines = [line for line in cli("compare", file, "--table", table).stdout.splitlines() if "11.3 ms" in line]
        assert len(lines) >= len(names)
        assert len({cell_len(line.partition("11.3 ms")[0]) for line in lines}) == 1


def test_wide_characters_wrap_and_are_shortened_by_their_width():
    assert paragraph("系统调用 " * 5, 20) == ["系统调用 系统调用", "系统调用 系统调用", "系统调用"]
    assert shortened("系统调用" * 3, 13) == "系统…系统调用"
    assert shortened("abcdefghijklmnop", 10) == "abc…klmnop"

"""Declares `status`, `workloads`, `init` and `completion`: the commands that come before a first run."""

from typing import Any

import click
from click.shell_completion import get_completion_class

from kerncost.cli import options
from kerncost.cli.completion import complete_file, complete_study
from kerncost.cli.dispatch import run_action


@click.command("status")
@options.optional_plan_file
@options.as_json
@options.store
def status_command(store: str | None, **arguments: Any) -> None:
    """Show this machine's CPU mitigations, which settings can be switched, and what may disturb a measurement.

    With a PLAN, show the plan's target instead, and check whether each of its configs can run there. Nothing is
    changed.
    """
    run_action("status.show_status", **arguments)


@click.command("workloads")
@options.as_json
def workloads_command(as_json: bool) -> None:
    """List the workloads that you can name in a plan or in `kerncost run -w NAME`.

    Probes are built-in micro-benchmarks. For each, the list says what one call does, which [parameters] it has, and
    what makes it slower. Benchmarks are other programs, such as pgbench, that kerncost knows how to run.
    """
    run_action("workloads.list_workloads", as_json=as_json)


@click.command("init")
@click.argument("study", metavar="[STUDY]", default="mitigations", shell_complete=complete_study)
@click.option(
    "--out",
    "-o",
    metavar="FILE",
    shell_complete=complete_file,
    help="The file to create, or - for standard output. [default: kerncost.toml, or worker.toml]",
)
def init_command(**arguments: Any) -> None:
    """Write an example plan, with comments, for you to edit and run.

    A plan is a TOML file. It names the sets of settings to compare (configs), what to measure (workloads), and where
    (the target). A plan for this machine is fitted to what it can switch and boot. No file is ever replaced.

    \b
    STUDY chooses the example:
      mitigations (the default)   per-process mitigations, on built-in probes
      command                     the same, on a command of your own
      qemu, ssh                   boot settings, in guests or over SSH
      upgrade                     an old kernel against a new one
      advice                      a server's boot line, for `kerncost advise`
      prices                      the cost of each event, for `kerncost forecast`
      network                     a client and a server on two machines
      source                      patches and commits of a source tree
      freebsd-pti, linux-pti      page table isolation with and without PCID
      dragonfly-ibrs, linux-ibrs  a kernel build under each IBRS setting
      pti-calls                   PTI per call, and for a garbage collector
      suite, suite-guest          38 benchmarks under each set of mitigations
      openbsd-clock, linux-clock  network, build and disk under each clock
      openbsd-history             the same along CVS, for `kerncost sweep`
      worker                      not a plan: the file for `kerncost worker`

    \b
    Example:
      kerncost init qemu -o guests.toml
      kerncost run guests.toml
    """
    run_action("templates.write_template", **arguments)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script with which Tab completes commands, options, workloads, studies and runs.

    \b
    To use it, add one line to your shell's start-up file:
      ~/.bashrc                    eval "$(kerncost completion bash)"
      ~/.zshrc, after compinit     eval "$(kerncost completion zsh)"
      ~/.config/fish/config.fish   kerncost completion fish | source
    """
    completion_class = get_completion_class(shell)
    assert completion_class
    click.echo(completion_class(context.find_root().command, {}, "kerncost", "_KERNCOST_COMPLETE").source())

"""The work of `kerncost changes`, `import` and `export`."""

import re
from pathlib import Path
from typing import Any

import click

from kerncost import api
from kerncost.api.stores import is_store
from kerncost.cli import console
from kerncost.cli.actions.comparing import sources_or_stdin
from kerncost.cli.console import ExitStatus
from kerncost.cli.options import OutputOptions
from kerncost.cli.results import print_result, print_warnings
from kerncost.errors import InputError
from kerncost.formats.quantities import count_of
from kerncost.formats.text import write_new_file
from kerncost.records import as_dict
from kerncost.report import exports
from kerncost.report.render.json_documents import document


def show_changes(output: OutputOptions, **options: Any) -> ExitStatus:
    """Prints the changes in a table or in the stored sweeps. The options are those of `api.changes`."""
    return print_result(api.changes(**options), output)


def _import_store(source: str, store: str | None, as_json: bool) -> ExitStatus:
    """Copies the runs of another store, and prints how many there were."""
    copied = api.import_store(source, store=store)
    if as_json:
        console.print_json(document(**as_dict(copied)))
    else:
        counts = [f"{count_of(len(copied.added), 'run')} added"]
        if copied.extended:
            counts.append(f"{len(copied.extended):,} continued")
        counts.append(f"{len(copied.present):,} there already")
        console.print_lines([", ".join(counts)])
    for run_id in copied.conflicts:
        console.print_message(
            f"warning: run {run_id[:8]} has gone on in both stores, so this store keeps its own version"
        )
    return ExitStatus.INCOMPLETE if copied.conflicts else ExitStatus.DONE


def import_files_or_store(files: tuple[str, ...], as_json: bool, store: str | None, **options: Any) -> ExitStatus:
    """Stores files as one run and prints its result, or copies the runs of another store."""
    if any(map(is_store, files)):
        if len(files) > 1 or any(options.values()):
            raise click.UsageError("a store is imported alone and as it is, so give no other file or option.")
        return _import_store(files[0], store, as_json)
    # The import has succeeded even if the files record failed trials, so the result's status is not passed on.
    print_result(api.import_files(*sources_or_stdin(files), store=store, **options), OutputOptions(as_json=as_json))
    return ExitStatus.DONE


def _write_new_files(texts: dict[Path, str]) -> None:
    """Writes the files and prints their paths. If one of them exists, none is written."""
    for path in texts:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already, so nothing was written")
    for path, text in texts.items():
        write_new_file(path, text)
    console.print_lines(map(str, texts))


def _export_store(run_name: str, out: Path | None, store: str | None) -> None:
    # A Path keeps only one of a URL's two slashes.
    if not out or re.match("postgres(ql)?:/", str(out)):
        raise click.UsageError(
            "--format store needs --out FILE. `kerncost import` can then copy that file into any store."
        )
    api.export_store(out, None if run_name == "all" else run_name, store=store)
    console.print_lines([str(out)])


def export_run(run_name: str, file_format: str, out: Path | None, store: str | None) -> None:
    """Writes a stored run to standard output, to a new file, or to new files in a folder."""
    if file_format == "store":
        _export_store(run_name, out, store)
        return
    result = api.load_run(run_name, store=store)
    if file_format == "ministat" or (file_format == "go" and out):
        folder = out or Path()
        _write_new_files({folder / name: text for name, text in exports.files(result.analysis, file_format).items()})
    elif out:
        _write_new_files({out: exports.text(result.analysis, result.run, file_format)})
    else:
        click.echo(exports.text(result.analysis, result.run, file_format).encode(), nl=False)
    # These show the warnings in their text.
    if file_format not in ("markdown", "plain", "latex"):
        print_warnings(result.findings)

"""The work of `kerncost forecast`."""

from kerncost import api
from kerncost.cli import console
from kerncost.cli.options import OutputOptions
from kerncost.errors import InputError
from kerncost.formats.quantities import format_duration, parse_duration
from kerncost.report.results import RENDERERS
from kerncost.report.views.forecasts import forecast_lines
from kerncost.report.wording import describe_machine


def forecast(
    pid: int | None, unit: str | None, period: str, output: OutputOptions, store: str | None, quiet: bool
) -> None:
    """Watches a service, and prints its rates and the forecasts."""
    try:
        seconds = parse_duration(period)
    except ValueError as error:
        raise InputError(f"--period: {error}") from None
    if not quiet and (pid is None) != (unit is None):
        console.print_message(f"Watching for {format_duration(seconds)}.")
    result = api.forecast_costs(pid=pid, unit=unit, seconds=seconds, store=store)
    if output.as_json:
        console.print_json(result.to_json())
        return
    heading = f"{result.program} ({result.service}) on {describe_machine(result.machine.state)}"
    renderer = RENDERERS[output.style](console.output_width())
    console.print_lines(forecast_lines(heading, result.rates, result.forecasts, result.notes, renderer))
    if output.csv:
        console.print_message(*result.notes)

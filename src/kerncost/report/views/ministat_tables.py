"""`--table ministat`: a result as ministat would show it."""

from kerncost.analysis.analysis import Analysis
from kerncost.analysis.compare.ministat import ministat_samples_of
from kerncost.model.findings import CONFIDENCE
from kerncost.report.model.labels import ResultLabels
from kerncost.report.render.renderer import Renderer
from kerncost.report.views import ministat

# ministat's own default.
_PLOT_WIDTH = 74
_NOTE = "ministat's tests ignore the pairing of rounds and the number of comparisons; --table changes has the verdicts."


def ministat_tables(analysis: Analysis, renderer: Renderer, width: int) -> list[str]:
    """Returns ministat's plot and figures for each metric that it could take."""
    labels = ResultLabels(analysis.dataset)
    lines = []
    for series, samples in ministat_samples_of(analysis.dataset):
        workload, metric = labels.on_target(series.workload, series.target), series.metric
        output = [
            *ministat.legend(samples),
            *ministat.plot(samples, min(_PLOT_WIDTH, width - 2), separate_bars=True),
            ministat.HEADER,
            *ministat.summaries(samples, 100 * CONFIDENCE),
        ]
        lines += renderer.paragraph(f"{workload}: {metric.name} in {metric.unit or 'no unit'}")
        lines += [*renderer.verbatim(output), ""]
    if not lines:
        return renderer.paragraph("There is no ministat table: that takes two configs with three values or more.")
    return lines + renderer.paragraph(_NOTE)

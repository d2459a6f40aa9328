"""ministat's output, to the character. It imports no other report code, so that the command starts quickly."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kerncost.analysis.compare.ministat import MinistatSample

# By a data set's number; where several share a place in the plot, by the bitwise or of their numbers.
SYMBOLS = " x+*%#@O"
HEADER = "    N           Min           Max        Median           Avg        Stddev"


def legend(samples: Sequence[MinistatSample]) -> list[str]:
    """Returns a line for each data set, with its symbol and its name."""
    return [f"{symbol} {sample.name}" for symbol, sample in zip(SYMBOLS[1:], samples, strict=False)]


def _bar_values(sample: MinistatSample) -> list[float]:
    """Returns the two ends of the deviation bar, the median and the mean."""
    mean = sample.moments.mean
    return [mean - sample.deviation, mean + sample.deviation, sample.median, mean]


def _histogram_rows(histograms: Sequence[np.ndarray]) -> Iterator[str]:
    """Yields the rows of the stacked symbols, from the top.

    As in ministat, each data set cuts the stacks of those before it down to the height of its own tallest.
    """
    heights = [int(histogram.max()) for histogram in histograms]
    stacks = np.array([np.minimum(histogram, min(heights[index:])) for index, histogram in enumerate(histograms)])
    set_numbers = np.arange(1, len(histograms) + 1)[:, None]
    tops = set(stacks.flatten().tolist())
    row = ""
    for level in range(heights[-1], 0, -1):
        # A row differs from the one above only where a stack ends.
        if level in tops:
            row = "".join(SYMBOLS[number] for number in np.bitwise_or.reduce(np.where(stacks >= level, set_numbers, 0)))
        yield row


def _bar_row(bars: Sequence[Sequence[int]], width: int) -> str:
    """Returns a row with these deviation bars, each given as the columns of its `_bar_values`."""
    cells = [" "] * width
    for low, high, median, mean in bars:
        cells[low + 1 : high] = ["_" if cell == " " else cell for cell in cells[low + 1 : high]]
        cells[low] = cells[high] = "|"
        cells[median] = "M"
        cells[mean] = "A"
    return "".join(cells)


def plot(samples: Sequence[MinistatSample], width: int, separate_bars: bool) -> Iterator[str]:
    """Yields the lines of the plot. With `separate_bars`, each deviation bar has a row of its own."""
    extremes = [
        value for sample in samples for value in (*sample.sorted_values[[0, -1]].tolist(), *_bar_values(sample))
    ]
    span = max(extremes) - min(extremes)
    if not all(map(math.isfinite, [*extremes, span])):
        yield "[no plot, span is not finite]"
        return
    if not (step := span / (width - 1)):
        yield "[no plot, span is zero width]"
        return
    left_edge = min(extremes) - step / 2

    def columns_of(values: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.asarray(np.clip((np.asarray(values) - left_edge) / step, 0, width - 1), dtype=np.int64)

    histograms = [np.bincount(columns_of(sample.sorted_values), minlength=width) for sample in samples]
    bars = [columns_of(_bar_values(sample)).tolist() for sample in samples]
    bars_by_row = [[bar] for bar in bars] if separate_bars else [bars]
    yield f"+{'-' * width}+"
    yield from (f"|{row}|" for row in _histogram_rows(histograms))
    yield from (f"|{_bar_row(row, width)}|" for row in bars_by_row)
    yield f"+{'-' * width}+"


def _verdict_lines(sample: MinistatSample, baseline: MinistatSample, confidence: float) -> list[str]:
    test = sample.against(baseline, confidence)
    if not test.different:
        return [f"No difference proven at {confidence:.1f}% confidence"]
    return [
        f"Difference at {confidence:.1f}% confidence",
        f"\t{test.difference:g} +/- {test.half_width:g}",
        f"\t{test.percent:g}% +/- {test.percent_half_width:g}%",
        f"\t(Student's t, pooled s = {test.pooled_deviation:g})",
    ]


def summaries(samples: Sequence[MinistatSample], confidence: float | None) -> Iterator[str]:
    """Yields each data set's row under HEADER. With a confidence in percent, each is tested against the first."""
    for symbol, sample in zip(SYMBOLS[1:], samples, strict=False):
        numbers = (*sample.sorted_values[[0, -1]], sample.median, sample.moments.mean, sample.deviation)
        yield f"{symbol} {sample.moments.n:3d} " + " ".join(f"{number:13.8g}" for number in numbers)
        if confidence and sample is not samples[0]:
            yield from _verdict_lines(sample, samples[0], confidence)

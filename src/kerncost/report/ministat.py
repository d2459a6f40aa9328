"""ministat's output, to the character."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kerncost.analysis.compare.ministat import DataSet

# By a data set's number; where several share a place in the plot, by the bitwise or of their numbers.
SYMBOLS = " x+*%#@O"
HEADER = "    N           Min           Max        Median           Avg        Stddev"


def legend(sets: Sequence[DataSet]) -> list[str]:
    return [f"{symbol} {each.name}" for symbol, each in zip(SYMBOLS[1:], sets, strict=False)]


def _landmarks(data: DataSet) -> list[float]:
    """The ends of the deviation bar, the median and the mean."""
    return [data.moments.mean - data.deviation, data.moments.mean + data.deviation, data.median, data.moments.mean]


def _stacks(counts: Sequence[np.ndarray]) -> Iterator[str]:
    """From the top. Each data set cuts the stacks before it down to the height of its own tallest."""
    heights = [int(each.max()) for each in counts]
    cut = np.array([np.minimum(each, min(heights[index:])) for index, each in enumerate(counts)])
    numbers, row, steps = np.arange(1, len(counts) + 1)[:, None], "", set(cut.flatten().tolist())
    for level in range(heights[-1], 0, -1):
        if level in steps:
            row = "".join(SYMBOLS[each] for each in np.bitwise_or.reduce((cut >= level) * numbers, axis=0))
        yield row


def _bar(places: Sequence[Sequence[int]], width: int) -> str:
    cells = [" "] * width
    for low, high, median, mean in places:
        cells[low + 1 : high] = ["_" if cell == " " else cell for cell in cells[low + 1 : high]]
        cells[low] = cells[high] = "|"
        cells[median] = "M"
        cells[mean] = "A"
    return "".join(cells)


def plot(sets: Sequence[DataSet], width: int, separate_bars: bool) -> Iterator[str]:
    extremes = [value for each in sets for value in (*each.ordered[[0, -1]].tolist(), *_landmarks(each))]
    span = max(extremes) - min(extremes)
    if not all(map(math.isfinite, [*extremes, span])):
        yield "[no plot, span is not finite]"
        return
    if not (step := span / (width - 1)):
        yield "[no plot, span is zero width]"
        return
    origin = min(extremes) - step / 2

    def cells(values: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.asarray(np.clip((np.asarray(values) - origin) / step, 0, width - 1), dtype=np.int64)

    places = [cells(_landmarks(each)).tolist() for each in sets]
    yield f"+{'-' * width}+"
    yield from (f"|{row}|" for row in _stacks([np.bincount(cells(each.ordered), minlength=width) for each in sets]))
    yield from (f"|{_bar(group, width)}|" for group in ([[each] for each in places] if separate_bars else [places]))
    yield f"+{'-' * width}+"


def _verdict(data: DataSet, baseline: DataSet, confidence: float) -> list[str]:
    test = data.against(baseline, confidence)
    if not test.different:
        return [f"No difference proven at {confidence:.1f}% confidence"]
    return [
        f"Difference at {confidence:.1f}% confidence",
        f"\t{test.difference:g} +/- {test.reach:g}",
        f"\t{test.percent:g}% +/- {test.percent_reach:g}%",
        f"\t(Student's t, pooled s = {test.pooled_deviation:g})",
    ]


def summaries(sets: Sequence[DataSet], confidence: float | None) -> Iterator[str]:
    """With a confidence, each data set after the first is tested against it."""
    for symbol, data in zip(SYMBOLS[1:], sets, strict=False):
        figures = (data.ordered[0], data.ordered[-1], data.median, data.moments.mean, data.deviation)
        yield f"{symbol} {data.moments.n:3d} " + " ".join(f"{figure:13.8g}" for figure in figures)
        if confidence and data is not sets[0]:
            yield from _verdict(data, sets[0], confidence)

"""Writes the stacks of explanations as files, in the folded format that flame graph tools read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kerncost.explain.findings import Explanation
from kerncost.report.site.output.folder import write_file
from kerncost.report.site.output.markup import slug

# The tools take whole numbers. They are nanoseconds for this much work, so that one call's stacks do not round to zero.
_WORK = {"call": 1_000_000, "request": 1000, "run": 1}
# By the end of a file's name: which of a stack's two values it has.
_COLUMNS = {"before": (0,), "after": (1,), "diff": (0, 1)}


def write_folded_stacks(folder: Path, explanations: Sequence[Explanation]) -> Iterator[Path]:
    """Writes three files for each explanation, and yields their paths: the baseline, the config, and both."""
    for number, explanation in enumerate(explanations, 1):
        scale = 1e9 * _WORK[explanation.unit]
        for ending, columns in _COLUMNS.items():
            rows = {
                stack: [round(scale * seconds[column]) for column in columns]
                for stack, seconds in explanation.stacks.items()
            }
            text = "".join(f"{stack} {' '.join(map(str, values))}\n" for stack, values in rows.items() if any(values))
            path = folder / f"{number}-{slug(explanation.workload)}-{slug(explanation.config)}.{ending}.folded"
            write_file(path, text.encode())
            yield path

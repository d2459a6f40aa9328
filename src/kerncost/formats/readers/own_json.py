"""What `kerncost export --format json` writes."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from kerncost.formats.readers.export_notes import printable_caveat
from kerncost.formats.readers.json_text import Number, documents, looks_like_json
from kerncost.formats.readers.reading import Reading
from kerncost.model.findings import Caveat, Gap
from kerncost.model.runs import Config
from kerncost.model.workloads import Better, Metric


class _Series(BaseModel):
    target: str
    workload: str
    group: str
    metric: str
    unit: str
    better: Better | None
    primary: bool
    margin_percent: Annotated[Number, Field(gt=0)]
    config: str
    gap: Gap | None
    values: list[Number]
    rounds: list[Annotated[int, Field(ge=0, lt=2**31)]] | None


class _Export(BaseModel):
    version: Literal[1] = Field(alias="schema")
    baseline: str
    default: str | None
    adaptive: bool
    complete: bool
    configs: list[Config]
    conditions: list[Caveat]
    series: list[_Series]
    definitions: dict[str, dict[str, Any]] = {}


def recognises(text: str) -> bool:
    return looks_like_json(text) and '"schema"' in text and not re.search(r'"results"\s*:', text)


def read(reading: Reading) -> None:
    export, *more = documents(reading, _Export, "what kerncost export writes")
    if more:
        raise reading.refusal(None, "it holds several exports; give each as a file of its own")
    reading.adaptive, reading.complete = export.adaptive, export.complete
    reading.interleaved = all(series.rounds is not None for series in export.series)
    reading.settings = {config.name: dict(config.settings) for config in export.configs}
    reading.definitions = export.definitions
    reading.caveats += map(printable_caveat, export.conditions)
    reading.baseline, reading.default = export.baseline, export.default
    for series in export.series:
        if series.rounds is not None and len(series.rounds) != len(series.values):
            raise reading.refusal(None, f"{series.workload} under {series.config} has not as many rounds as values")
        reading.add(
            series.workload,
            Metric(series.metric, series.unit, series.better, series.primary),
            [] if series.gap else [reading.checked(value, None) for value in series.values],
            config=series.config,
            target=series.target,
            group=series.group,
            rounds=() if series.gap else series.rounds or (),
            gap=series.gap,
            margin_percent=series.margin_percent,
        )

"""Draws charts as SVG, PNG and PDF, with the same Vega that the pages run."""

import json
import re
import resource
from typing import Any

from kerncost.errors import InputError
from kerncost.report.site.charts.specs import SitePath, Spec, UserText
from kerncost.report.site.palette import LIGHT, colour

PICTURE_KINDS = ("svg", "png", "pdf")
_PNG_SCALE = 2
_V8_ADDRESS_SPACE = 72 << 30
_LIGHT_BY_VARIABLE = {colour(name): value for name, value in LIGHT.items()}


def _require_address_space() -> None:
    """Raises if V8 could not reserve its address space, since V8 itself would abort the whole process."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY and limit < _V8_ADDRESS_SPACE:
        raise InputError(
            f"charts cannot be drawn under `ulimit -v {limit >> 10}`: their JavaScript engine reserves "
            f"{_V8_ADDRESS_SPACE >> 30} GiB of address space, though it uses little memory. "
            "Lift that limit, or limit the memory itself, as with: systemd-run --user --scope -p MemoryMax=4G"
        )


def vega_script() -> str:
    """Returns the JavaScript that draws charts in a browser."""
    _require_address_space()
    # Imported late, here and below: it is large, and an update of a site seldom needs it.
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _is_plain_vega(spec: Spec) -> bool:
    """True for a specification in Vega, which has layouts that Vega-Lite lacks."""
    return "marks" in spec


def inline_svg(spec: Spec, id_prefix: str) -> str:
    """Returns a chart as SVG that follows the theme of its page. `id_prefix` keeps its ids apart from other charts'."""
    _require_address_space()
    import vl_convert

    to_svg = vl_convert.vega_to_svg if _is_plain_vega(spec) else vl_convert.vegalite_to_svg
    svg = to_svg(json.dumps(spec), allowed_base_urls=[])
    return re.sub(r'(?<=[#"])clip(?=\d+["\)])', f"{id_prefix}-clip", svg)


def _in_light_colours(part: Any) -> Any:
    """Returns a part of a specification with the light theme's colours in place of CSS variables. Data stays."""
    if isinstance(part, dict):
        return {
            key: value if key in ("data", "datasets", "params") else _in_light_colours(value)
            for key, value in part.items()
        }
    if isinstance(part, list):
        return [_in_light_colours(element) for element in part]
    if isinstance(part, str) and not isinstance(part, UserText):
        return _LIGHT_BY_VARIABLE.get(part, part)
    return part


def without_links(part: Any) -> Any:
    """Returns a specification, or a part of one, in which nothing leads to a page."""
    if isinstance(part, dict):
        return {key: without_links(value) for key, value in part.items()}
    if isinstance(part, list):
        return [without_links(element) for element in part]
    return None if isinstance(part, SitePath) else part


def picture_file(spec: Spec, title: str, kind: str) -> bytes:
    """Returns the content of an "svg", "png" or "pdf" file of a chart, with a title and on white."""
    _require_address_space()
    import vl_convert

    whole = _in_light_colours(spec) | {"title": title}
    vega = whole if _is_plain_vega(spec) else vl_convert.vegalite_to_vega(json.dumps(whole))
    if kind == "pdf":
        return vl_convert.vega_to_pdf(json.dumps(vega), allowed_base_urls=[])
    if kind == "png":
        return vl_convert.vega_to_png(json.dumps(vega), scale=_PNG_SCALE, allowed_base_urls=[])
    return vl_convert.vega_to_svg(json.dumps(vega), allowed_base_urls=[]).encode()

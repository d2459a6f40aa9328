"""Charts as files, drawn by the same Vega that the pages run."""

import json
import re
import resource
from typing import Any

from kerncost.errors import InputError
from kerncost.report.site.charts.specs import Words
from kerncost.report.site.palette import LIGHT

_PNG_SCALE = 2
_V8_ADDRESS_SPACE = 72 << 30


def _require_address_space() -> None:
    """V8 aborts the whole process if it cannot reserve its address space."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY and limit < _V8_ADDRESS_SPACE:
        raise InputError(
            f"charts cannot be drawn under `ulimit -v {limit >> 10}`: their JavaScript engine reserves "
            f"{_V8_ADDRESS_SPACE >> 30} GiB of address space, though it uses little memory. "
            "Lift that limit, or limit the memory itself, as with: systemd-run --user --scope -p MemoryMax=4G"
        )


def vega_script() -> str:
    _require_address_space()
    # Late, since it is large, and an update of a site seldom needs it.
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def svg_in_page(spec: dict[str, Any], name: str) -> str:
    """It keeps the names of its colours, so it follows the page's theme. `name` keeps its ids its own."""
    _require_address_space()
    import vl_convert

    return re.sub(
        r'(?<=[#"])clip(?=\d+["\)])', f"{name}-clip", vl_convert.vegalite_to_svg(json.dumps(spec), allowed_base_urls=[])
    )


def _in_light_colours(part: Any) -> Any:
    if isinstance(part, dict):
        return {
            key: value if key in ("datasets", "params") else _in_light_colours(value) for key, value in part.items()
        }
    if isinstance(part, list):
        return [_in_light_colours(each) for each in part]
    is_colour = isinstance(part, str) and not isinstance(part, Words) and part.startswith("var(--")
    return LIGHT[part[6:-1]] if is_colour else part


def picture(spec: dict[str, Any], title: str, kind: str) -> bytes:
    _require_address_space()
    import vl_convert

    text = json.dumps(_in_light_colours(spec) | {"title": title, "padding": 12})
    if kind == "png":
        return vl_convert.vegalite_to_png(text, scale=_PNG_SCALE, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(text, allowed_base_urls=[]).encode()

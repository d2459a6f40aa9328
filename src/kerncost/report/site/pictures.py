"""Charts as files, drawn by the same Vega that the pages run."""

import json
import re
from typing import Any

from kerncost.report.site.palette import LIGHT
from kerncost.report.site.specs import Words

_PNG_SCALE = 2


def vega_script() -> str:
    # Late, since it is large, and an update of a site seldom needs it.
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def svg_in_page(spec: dict[str, Any], name: str) -> str:
    """It keeps the names of its colours, so it follows the page's theme. `name` keeps its ids its own."""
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
    import vl_convert

    text = json.dumps(_in_light_colours(spec) | {"title": title, "padding": 12})
    if kind == "png":
        return vl_convert.vegalite_to_png(text, scale=_PNG_SCALE, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(text, allowed_base_urls=[]).encode()

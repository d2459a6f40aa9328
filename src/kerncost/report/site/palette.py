"""The colours of pages and charts, light and dark. No meaning rests on a colour alone."""

# By name: in the light theme, and in the dark one. The series follow Okabe and Ito's palette for the colour-blind.
_COLOURS = {
    "paper": ("#ffffff", "#14171c"),
    "panel": ("#f4f6f8", "#1d2229"),
    "rule": ("#d9dee4", "#343c47"),
    "ink": ("#1b2027", "#e4e8ee"),
    "faint": ("#59636f", "#9ba7b5"),
    "link": ("#0b5cad", "#7db8f5"),
    "worse": ("#b23c00", "#ff9a5c"),
    "better": ("#00639c", "#62bdf5"),
    "alert": ("#7a5200", "#f0c75a"),
    "alert-panel": ("#fff5d9", "#332a10"),
    "worse-panel": ("#ffe2d3", "#4a2511"),
    "series-1": ("#0072b2", "#56b4e9"),
    "series-2": ("#d55e00", "#f5924c"),
    "series-3": ("#008763", "#3fcfa2"),
    "series-4": ("#b0558a", "#e79cc6"),
    "series-5": ("#a87400", "#f0d442"),
    "series-6": ("#4d4d4d", "#c4c4c4"),
}
LIGHT = {name: light for name, (light, _) in _COLOURS.items()}
DARK = {name: dark for name, (_, dark) in _COLOURS.items()}


def colour(name: str) -> str:
    """Returns the CSS variable of a colour, which follows the page's theme."""
    return f"var(--{name})"


SERIES = [colour(name) for name in _COLOURS if name.startswith("series")]

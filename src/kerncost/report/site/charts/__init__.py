"""Charts, as Vega-Lite specifications and as picture files."""

"""Statistics as pure functions on arrays, with no input or output.

`anova`, `posthoc` and `studentized_range` import large parts of SciPy, so import them only where they are needed.
"""

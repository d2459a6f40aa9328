"""The names that --table and --posthoc take. Every command loads these, so they stand apart from the findings."""

TABLES = (
    "changes",
    "bill",
    "boxes",
    "tests",
    "matrix",
    "scaling",
    "machines",
    "counts",
    "significance",
    "repeats",
    "metrics",
    "ministat",
    "evidence",
    "variance",
    "status",
    "kernels",
    "means",
    "method",
    "all",
)
POSTHOC_METHODS = ("scheffe", "duncan", "waller", "tukey", "games-howell", "dscf")

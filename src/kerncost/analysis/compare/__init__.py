"""Comparisons of configs: which values are compared, and the tests and summaries beside the verdicts."""

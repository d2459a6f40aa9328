"""Turns trials and imported values into findings: comparisons, warnings, and changes along a history."""

"""Readers of the output of benchmark programs. They serve live trials and saved files alike."""

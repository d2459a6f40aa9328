"""Runs single trials of probes, commands and benchmarks, and verifies their settings."""

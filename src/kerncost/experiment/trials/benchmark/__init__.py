"""Runs the trials of benchmarks: their steps, their servers, and what they need of each machine."""

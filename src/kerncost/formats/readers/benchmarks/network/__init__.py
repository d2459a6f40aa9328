"""Readers of network benchmarks."""

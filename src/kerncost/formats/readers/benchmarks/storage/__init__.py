"""Readers of disk and file system benchmarks."""

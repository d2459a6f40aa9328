"""Readers of the benchmarks that come with an application or a library."""

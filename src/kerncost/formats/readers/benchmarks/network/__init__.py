"""The output of network benchmarks."""

"""The output of disk and file system benchmarks."""

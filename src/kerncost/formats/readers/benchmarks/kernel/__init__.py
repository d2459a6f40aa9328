"""Readers of benchmarks that measure system calls, the scheduler and memory."""

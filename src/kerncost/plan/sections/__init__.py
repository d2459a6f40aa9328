"""Resolves each section of a plan: its configs, targets, source and workloads."""

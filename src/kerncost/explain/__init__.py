"""Says why a workload has changed: which functions take more CPU time for the same work, and which counts have moved.

`profiling.py` repeats a run's comparisons under perf, and `findings.py` computes the explanation from what is stored.
"""

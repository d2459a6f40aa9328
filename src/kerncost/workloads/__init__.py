"""The three kinds of workload: built-in probes, benchmark programs, and the user's own commands."""

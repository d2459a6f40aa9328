"""Sweeps and bisections. They only choose which run comes next."""

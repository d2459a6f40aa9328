"""Checks a machine or a plan without measuring: `status`, `--dry-run`, `rehearse` and `init`."""

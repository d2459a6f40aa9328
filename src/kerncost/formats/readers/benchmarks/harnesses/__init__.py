"""Readers of the programs, libraries and suites that time code of the user's choice."""

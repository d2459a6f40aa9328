"""Changing a real machine safely: consent, checks, the undo journal, reboots, and restoring it."""

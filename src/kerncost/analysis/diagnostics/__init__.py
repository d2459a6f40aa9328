"""Warnings about how a run was measured, and about the shape of its values."""

"""Builds each kind of page, as plain blocks."""

"""Builds a report: reads the store, decides which pages to make, and shares that work among processes."""

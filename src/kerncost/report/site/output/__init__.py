"""Writes pages as HTML: a site in a folder, or a single file."""

"""Turns findings into text, JSON and HTML. Nothing here computes statistics.

`model` builds each table of a result once, from values. `render` prints those tables, with one file for each format,
and `site` puts them on web pages. `views` has the output that exists only as text, such as that of `kerncost status`.
"""

"""Readers of result files.

A reader is a module with `recognises(text)` and `read(file)`. `files` opens a file, and `registry` chooses its reader.
"""

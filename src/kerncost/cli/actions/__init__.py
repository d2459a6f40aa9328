"""The work of the commands: each function calls the library, prints, and may return an exit status.

A module is imported only when one of its commands runs. Commands share a module if they need the same imports.
"""

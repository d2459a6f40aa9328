"""The command line. `commands/` declares each command's options and help, and `actions/` does its work."""

from kerncost.cli.main import main

__all__ = ["main"]

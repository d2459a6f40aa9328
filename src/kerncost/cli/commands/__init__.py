"""The options, help texts and usage checks of the commands, one module for each family.

These modules import nothing heavy, so that --help and Tab completion are quick. Each command ends in `run_action`.
"""

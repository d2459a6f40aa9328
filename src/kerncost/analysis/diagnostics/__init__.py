"""Warnings about how a run was measured and about the shape of its values, and a close look at its trials.

A warning says what was seen, why it matters and what to do. Write its code out as the first argument of `Caveat`:
that is how tests/docs finds it, to check that the manual lists it.
"""

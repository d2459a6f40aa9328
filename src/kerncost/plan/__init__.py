"""Reads a plan's TOML, checks it, and resolves it into a `Plan` in which every choice is made."""

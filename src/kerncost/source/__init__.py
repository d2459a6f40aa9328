"""Reads revisions from git and CVS, builds them, and caches the builds."""

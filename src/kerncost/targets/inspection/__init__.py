"""Reads the state of a machine or a guest through its agent."""

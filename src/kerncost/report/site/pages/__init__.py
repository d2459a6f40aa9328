"""Describes every kind of page as plain blocks, without HTML."""

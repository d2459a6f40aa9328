"""Runs a plan: its rounds, their order, and the rule that ends them."""

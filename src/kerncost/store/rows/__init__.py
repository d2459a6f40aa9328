"""Turns the model's objects into rows and back. The caller owns the connection and its transaction."""

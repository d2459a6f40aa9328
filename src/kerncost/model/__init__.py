"""The vocabulary that all other packages share, as plain types."""

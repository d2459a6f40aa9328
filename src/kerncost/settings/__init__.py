"""Settings: what a config can switch, how to switch it, and how to read its real state back."""

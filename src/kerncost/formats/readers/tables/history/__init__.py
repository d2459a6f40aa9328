"""The reader of tables along a history, for `kerncost changes`."""

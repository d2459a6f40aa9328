"""One migration for every format of the store. A released one must never change its effect."""

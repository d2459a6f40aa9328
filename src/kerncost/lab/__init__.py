"""The queue, its workers, and what they do each night."""

"""The HTML report. Pages are built as plain blocks; only `markup` writes HTML, and it escapes all text."""

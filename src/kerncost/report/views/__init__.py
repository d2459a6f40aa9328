"""Output that exists only as text, with one file for each subject."""

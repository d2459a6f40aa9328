"""Takes what is private out of a report's text, and checks the written files for what is left."""

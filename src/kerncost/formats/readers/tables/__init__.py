"""The parts of the table reader that `compare` and `changes` share."""

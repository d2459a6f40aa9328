"""The output of programs and libraries that time code of the user's choice."""

"""The text and file formats that kerncost reads and writes, one module for each."""

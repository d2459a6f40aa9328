"""Output formats. To add one for text, write a class like those in `markdown`, and name it in `results.RENDERERS`."""

"""The HTML report.

`building` reads the store and decides which pages to make. `pages` and `charts` describe them as plain blocks, and
`output` writes those as files. Only `output.markup` writes HTML, and it escapes all text.
"""

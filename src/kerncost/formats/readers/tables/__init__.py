"""The reader of tables. `compare` and `changes` share most of its parts.

`parsing` turns text into columns, with the help of `rows`, `header` and `summaries`. `layout` gives each column its
role, with the help of `titles` and `parameters`. `table_reader` then collects the values.
"""

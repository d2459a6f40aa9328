"""The tables of a result as data, and the functions that build them from an Analysis.

`cells` and `tables` define the data. A builder returns a TableGroup, and knows nothing of widths, colours or markup.
"""

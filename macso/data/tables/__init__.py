"""Turns CSV files, Parquet files and DataFrames into rows of numbers.

`records` splits a CSV file into cells, and `table` holds the cells by column. `inference` learns a
`schema` from the training file, and `conversion` applies that schema to any file. `numbers` and
`dates` read the cells of those kinds.
"""

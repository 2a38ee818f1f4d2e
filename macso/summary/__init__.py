"""Defines the files that hold a study's scores, which the stages write and the report reads.

`outline` declares the records in the JSON files, `experiment_files` writes one experiment's files,
and `results` reads a whole study back. `published` holds the numbers of MACSO's paper.
"""

"""The work of each Snakemake rule, as a function named after the rule, in a file of that name.

A rule's shell command starts `__main__.py`. From there, `runner.py` reads the job's arguments and
calls the function. `macso/launch/listing.py` decides those arguments.
"""

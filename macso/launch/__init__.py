"""Starts a study: lists its jobs for Snakemake, shares out the GPUs, and shows the progress.

Begin with `start.py`, which the Snakefile calls. The jobs' own work is in `macso.stages`.
"""
